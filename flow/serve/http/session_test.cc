#include "flow/serve/http/session.h"

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/serve/client/http_client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "httplib.h"

namespace larder::serve {
namespace {

using ::testing::HasSubstr;

constexpr char kPost[] = "POST /echo HTTP/1.1\r\n";

// Echoes the body. At /hold it leaves the answer to the test.
class Echo : public HttpHandler {
 public:
  std::optional<HttpReply> Screen(const HttpRequest& request) override {
    if (request.over_limit) return Refusal(503, "busy");
    if (request.path == "/closed") return Refusal(403, "closed");
    return std::nullopt;
  }

  void Handle(HttpRequest request, Respond respond) override {
    if (request.path == "/hold") return held.set_value({std::move(request), std::move(respond)});
    const bool is_sound = request.body.Decompress(100'000).ok() && request.path != "/fail";
    respond({.status = is_sound ? 200 : 400, .body = request.body.bytes});
  }

  HttpReply Refusal(int status, std::string_view cause) override {
    return {status, std::string(cause)};
  }

  struct Held {
    HttpRequest request;
    Respond respond;
  };

  // Sends a request to /hold, and returns it once it has arrived.
  Held Hold(HttpClient& client, const std::string& body) {
    std::future<Held> arrival = held.get_future();
    LARDER_EXPECT_OK(client.Send(FormatHttpRequest("POST", "/hold", body)));
    return arrival.get();
  }

  std::promise<Held> held;
};

class HttpServerTest : public ::testing::Test {
 protected:
  void Start(RequestLimits limits = {.max_body_bytes = 100'000}, int max_connections = 1024) {
    Listener listener = Listener::Open("127.0.0.1", 0).value();
    port_ = listener.port;
    limits.memory = &memory_;
    PortOptions options = HttpSessions(echo_, limits);
    options.max_connections = max_connections;
    server_ = Port::Open(std::move(listener), options).value();
  }

  void TearDown() override {
    server_.reset();
    EXPECT_EQ(memory_.used(), 0);
  }

  HttpClient Connect() const { return HttpClient::Connect(port_).value(); }

  static void ExpectEcho(HttpClient& client, const std::string& body) {
    EXPECT_EQ(client.Ask(FormatHttpRequest("POST", "/echo", body)).value().body, body);
  }

  static void ExpectLastReply(HttpClient& client, int status) {
    LARDER_ASSERT_OK_AND_ASSIGN(const HttpAnswer answer, client.Receive());
    EXPECT_EQ(answer.status, status) << answer.body;
    EXPECT_THAT(answer.head, HasSubstr("Connection: close"));
    EXPECT_FALSE(client.Receive().ok());
  }

  MemoryBudget memory_{320'000};
  Echo echo_;
  int port_ = 0;
  std::unique_ptr<Port> server_;
};

TEST_F(HttpServerTest, ServesAClientLibraryThatSendsChunks) {
  Start();
  httplib::Client client("127.0.0.1", port_);
  const std::string piece(7000, 'x');
  const auto send_pieces = [&](size_t sent, httplib::DataSink& sink) {
    sent < 10 * piece.size() ? void(sink.write(piece.data(), piece.size())) : sink.done();
    return true;
  };
  EXPECT_EQ(client.Post("/%65cho?query", send_pieces, "text/plain")->body,
            std::string(70'000, 'x'));
  EXPECT_EQ(client.Head("/clos%65d")->status, 403);
}

TEST_F(HttpServerTest, DecompressesOnlyWhatIsWholeAndWithinTheLimit) {
  Start();
  HttpClient client = Connect();
  const auto send = [&](const std::string& body) {
    return client.Ask(FormatHttpRequest("POST", "/echo", body, "Content-Encoding: gzip\r\n"))
        .value();
  };
  EXPECT_EQ(send(Gzip("two ") + Gzip("members")).body, "two members");
  EXPECT_EQ(send(Gzip("cut short").substr(0, 20)).status, 400);
  EXPECT_EQ(send(Gzip(std::string(100'001, 'x'))).status, 400);
}

TEST_F(HttpServerTest, ReadsABodyOnlyOnceThereIsRoom) {
  Start({});
  HttpClient first = Connect();
  HttpClient second = Connect();
  const std::string large(200'000, 'x');
  std::optional<Echo::Held> held = echo_.Hold(first, large);
  LARDER_ASSERT_OK(
      second.Send(absl::StrCat(kPost, "Expect: 100-continue\r\nContent-Length: 200000\r\n\r\n")));
  while (memory_.waiting() == 0) std::this_thread::yield();
  HttpClient small = Connect();
  ExpectEcho(small, "passes");
  held->respond({});
  held.reset();
  EXPECT_EQ(second.Receive().value().status, 100);
  EXPECT_EQ(second.Ask(large).value().body, large);
  EXPECT_THAT(second.Ask(FormatHttpRequest("POST", "/echo", large + large)).value().body,
              HasSubstr("can never fit"));
}

TEST_F(HttpServerTest, RefusesARequestThatHasWaitedTooLong) {
  Start({.wait = std::chrono::milliseconds(1)});
  MemoryClaim everything(memory_);
  everything.ForceResize(memory_.capacity());
  HttpClient client = Connect();
  LARDER_ASSERT_OK(client.Send(FormatHttpRequest("POST", "/echo", "x")));
  ExpectLastReply(client, 429);
  EXPECT_EQ(Connect().Ask(FormatHttpRequest("GET", "/probe")).value().status, 200);
}

TEST_F(HttpServerTest, ManyKeptConnectionsDoNotStarveEachOther) {
  Start();
  std::vector<HttpClient> clients;
  while (clients.size() < 100) clients.push_back(Connect());
  for (const char* const round : {"a", "b"}) {
    for (HttpClient& client : clients) ExpectEcho(client, round);
  }
}

TEST_F(HttpServerTest, KeepsAConnectionThroughFailuresAndEveryKindOfBody) {
  Start();
  HttpClient client = Connect();
  EXPECT_EQ(client.Ask(FormatHttpRequest("POST", "/fail", "x")).value().status, 400);
  EXPECT_EQ(client.Ask(FormatHttpRequest("GET", "/closed")).value().status, 403);
  const std::string large(100'000, 'x');
  for (const char* const header : {"Content-Type: application/x-www-form-urlencoded\r\n",
                                   "Content-Type: multipart/form-data; boundary=x\r\n",
                                   "Content-Encoding: identity\r\n", "Range: bytes=0-1\r\n"}) {
    EXPECT_EQ(client.Ask(FormatHttpRequest("POST", "/echo", large, header)).value().body, large);
  }
  // Three requests in one packet.
  LARDER_ASSERT_OK(client.Send(absl::StrCat(
      kPost, "\r\n", kPost, "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n",
      kPost, "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n")));
  EXPECT_EQ(client.Receive().value().body, "");
  EXPECT_EQ(client.Receive().value().body, "abc");
  EXPECT_EQ(client.Receive().value().status, 100);
  EXPECT_EQ(client.Ask("d").value().body, "d");
}

TEST_F(HttpServerTest, AnswersAndClosesWhenItCannotTrustWhatFollows) {
  Start();
  HttpClient bystander = Connect();
  const std::string next = FormatHttpRequest("GET", "/echo");
  const std::vector<std::pair<std::string, int>> cases = {
      {"hello\r\n", 400},
      {absl::StrCat(kPost, "Content-Length: -1\r\n\r\n"), 400},
      {absl::StrCat(kPost, "Content-Length: 1x\r\n\r\n"), 400},
      {absl::StrCat(kPost, "Content-Length: 1\r\nContent-Length: 2\r\n\r\n"), 400},
      {absl::StrCat(kPost, "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), 400},
      {absl::StrCat(kPost, "Transfer-Encoding: chunked\r\n\r\nzz\r\n"), 400},
      {absl::StrCat(kPost, "Transfer-Encoding: gzip\r\n\r\n"), 501},
      {absl::StrCat(kPost, "X: ", std::string(9000, 'x'), "\r\n\r\n"), 400},
      {absl::StrCat(kPost, "X: ", std::string(90'000, 'x'), "\r\n\r\n"), 400},
      {absl::StrCat(kPost, "Content-Length: 999999999999\r\n\r\n"), 413},
      {absl::StrCat(kPost, "Expect: 100-continue\r\nContent-Length: 100001\r\n\r\n"), 413},
      {absl::StrCat(kPost, "Transfer-Encoding: chunked\r\n\r\nfffff\r\n",
                    std::string(200'000, 'x')),
       413},
      {FormatHttpRequest("POST", "/echo", std::string(8 << 20, 'x')), 413},
      {FormatHttpRequest("POST", "/echo", "x", "Content-Encoding: br\r\n"), 415},
      {FormatHttpRequest("POST", "/closed", next), 403},
      {FormatHttpRequest("GET", std::string(9000, '/')), 414},
      {"GET /echo HTTP/1.0\r\n\r\n", 200},
  };
  for (const auto& [request, status] : cases) {
    SCOPED_TRACE(request.substr(0, 80));
    HttpClient client = Connect();
    LARDER_ASSERT_OK(client.Send(request + next));
    ExpectLastReply(client, status);
    ExpectEcho(bystander, "unharmed");
  }
}

TEST_F(HttpServerTest, RefusesABodyThatEndsEarly) {
  Start();
  HttpClient client = Connect();
  LARDER_ASSERT_OK(client.Send(absl::StrCat(kPost, "Content-Length: 9\r\n\r\nshort")));
  client.EndOutput();
  ExpectLastReply(client, 400);
}

TEST_F(HttpServerTest, GivesUpOnARequestThatStalls) {
  Start({.stall = std::chrono::milliseconds(20)});
  for (const char* const rest : {"Content-Length: 9\r\n\r\nshort", "Content-Le"}) {
    HttpClient client = Connect();
    LARDER_ASSERT_OK(client.Send(absl::StrCat(kPost, rest)));
    ExpectLastReply(client, 408);
  }
}

TEST_F(HttpServerTest, TellsAConnectionPastTheLimitAndTakesOneAgainLater) {
  Start({}, /*max_connections=*/1);
  std::optional<HttpClient> first = Connect();
  ExpectEcho(*first, "first");
  const auto status_on_a_new_connection = [&] {
    // One that is over the limit and slow to ask is closed with no answer.
    absl::StatusOr<HttpAnswer> answer;
    while (!answer.ok()) answer = Connect().Ask(FormatHttpRequest("GET", "/echo"));
    return answer->status;
  };
  EXPECT_EQ(status_on_a_new_connection(), 503);
  first.reset();
  while (status_on_a_new_connection() != 200) std::this_thread::yield();
}

TEST_F(HttpServerTest, LetsTheHandlerSeeThatItsClientHasLeft) {
  Start();
  std::optional<HttpClient> client = Connect();
  const Echo::Held held = echo_.Hold(*client, "x");
  std::promise<void> left;
  const std::stop_callback on_leaving(held.request.client.has_left, [&] { left.set_value(); });
  client.reset();
  EXPECT_EQ(left.get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

TEST_F(HttpServerTest, DrainsBusyConnectionsAndClosesIdleOnes) {
  Start({});
  HttpClient idle = Connect();
  ExpectEcho(idle, "x");
  HttpClient busy = Connect();
  Echo::Held held = echo_.Hold(busy, std::string(200'000, 'x'));
  HttpClient waiting = Connect();
  LARDER_ASSERT_OK(waiting.Send(absl::StrCat(kPost, "Content-Length: 200000\r\n\r\n")));
  while (memory_.waiting() == 0) std::this_thread::yield();
  server_->Drain();
  ExpectLastReply(waiting, 503);
  EXPECT_FALSE(idle.Receive().ok());
  held.respond({});
  ExpectLastReply(busy, 200);
}

TEST_F(HttpServerTest, RefusesWhatIsLeftWhenTheDrainIsOver) {
  Start();
  HttpClient busy = Connect();
  const Echo::Held held = echo_.Hold(busy, "x");
  server_->Drain();
  server_->AwaitOrInterrupt(Clock::now());
  ExpectLastReply(busy, 503);
  EXPECT_TRUE(held.request.client.has_left.stop_requested());
}

TEST(Listener, SharesItsPortWithNobody) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Listener first, Listener::Open("127.0.0.1", 0));
  EXPECT_TRUE(first.IsLoopback());
  EXPECT_THAT(
      std::string(Listener::Open("127.0.0.1", first.port).status().message()),
      HasSubstr(absl::StrCat("127.0.0.1:", first.port, ": cannot listen: Address already")));
}

}  // namespace
}  // namespace larder::serve
