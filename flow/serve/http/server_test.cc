#include "flow/serve/http/server.h"

#include <chrono>
#include <csignal>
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

namespace larder::serve {
namespace {

using ::testing::HasSubstr;

constexpr char kPost[] = "POST /echo HTTP/1.1\r\n";

// Echoes the body. At /hold it first waits to be released, or for its client to leave.
class Echo : public HttpHandler {
 public:
  std::optional<HttpReply> Screen(const HttpRequest& request) override {
    if (request.over_limit) return Refusal(503, "busy");
    if (request.path == "/closed") return Refusal(403, "closed");
    return std::nullopt;
  }

  HttpReply Handle(const HttpRequest& request) override {
    if (request.path == "/sigpipe") std::raise(SIGPIPE);
    if (request.path == "/hold") {
      held.set_value();
      const std::future<void> released = release.get_future();
      while (released.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
        if (request.is_abandoned()) break;
      }
      let_go.set_value();
    }
    return {.status = request.path == "/fail" ? 400 : 200, .body = request.body};
  }

  HttpReply Refusal(int status, std::string_view cause) override {
    return {status, std::string(cause)};
  }

  std::promise<void> held;
  std::promise<void> release;
  std::promise<void> let_go;
};

class HttpServerTest : public ::testing::Test {
 protected:
  void Start(const HttpLimits& limits = {.max_body_bytes = 100'000}) {
    Listener listener = Listener::Open("127.0.0.1", 0).value();
    port_ = listener.port;
    server_ = HttpServer::Start(std::move(listener), echo_, limits, nullptr).value();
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

  Echo echo_;
  int port_ = 0;
  std::unique_ptr<HttpServer> server_;
};

// OpenSSL raises the signal on the connection's thread when it writes to a client that has gone.
TEST_F(HttpServerTest, SurvivesSigpipe) {
  std::signal(SIGPIPE, SIG_DFL);
  Start();
  EXPECT_EQ(Connect().Ask(FormatHttpRequest("POST", "/sigpipe", "alive")).value().body, "alive");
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
      {absl::StrCat(kPost, "Content-Length: 999999999999\r\n\r\n"), 413},
      {absl::StrCat(kPost, "Expect: 100-continue\r\nContent-Length: 100001\r\n\r\n"), 413},
      {absl::StrCat(kPost, "Transfer-Encoding: chunked\r\n\r\nfffff\r\n",
                    std::string(200'000, 'x')),
       413},
      {FormatHttpRequest("POST", "/echo", std::string(8 << 20, 'x')), 413},
      {FormatHttpRequest("POST", "/echo", "x", "Content-Encoding: gzip\r\n"), 415},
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
  Start({.max_connections = 1});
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
  LARDER_ASSERT_OK(client->Send(FormatHttpRequest("GET", "/hold")));
  echo_.held.get_future().wait();
  client.reset();
  EXPECT_EQ(echo_.let_go.get_future().wait_for(std::chrono::seconds(30)),
            std::future_status::ready);
}

TEST_F(HttpServerTest, DrainsBusyConnectionsAndClosesIdleOnes) {
  Start();
  HttpClient idle = Connect();
  ExpectEcho(idle, "x");
  HttpClient busy = Connect();
  LARDER_ASSERT_OK(busy.Send(FormatHttpRequest("POST", "/hold", "x")));
  echo_.held.get_future().wait();
  server_->Drain();
  EXPECT_FALSE(idle.Receive().ok());
  echo_.release.set_value();
  ExpectLastReply(busy, 200);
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
