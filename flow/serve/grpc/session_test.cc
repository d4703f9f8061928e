#include "flow/serve/grpc/session.h"

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/serve/client/grpc_client.h"
#include "flow/serve/client/http_client.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::serve {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

// Echoes each message, but fails one that starts with "!", and leaves to the test the answer to one
// that starts with "?".
class GrpcEcho : public GrpcHandler {
 public:
  struct Held {
    GrpcMessage request;
    Respond respond;
  };

  absl::StatusOr<Kind> Screen(std::string_view method, std::string_view authorization) override {
    if (!authorization.empty()) return absl::UnauthenticatedError(authorization);
    return method.ends_with("Stream") ? Kind::kStreaming : Kind::kUnary;
  }

  void Handle(GrpcMessage request, Respond respond) override {
    const absl::Status sound = request.body.Decompress(1 << 20);
    const std::string& text = request.body.bytes;
    if (!sound.ok()) return respond(sound);
    if (text.starts_with('!')) return respond(absl::NotFoundError(text));
    request.body.memory.ForceResize(std::ssize(text));
    if (text.starts_with('?')) return held.set_value({std::move(request), std::move(respond)});
    respond(Payload{.bytes = text});
  }

  std::promise<Held> held;
};

class GrpcSessionTest : public ::testing::Test {
 protected:
  void Start(RequestLimits limits = {}) {
    Listener listener = Listener::Open("127.0.0.1", 0).value();
    port_ = listener.port;
    client_.emplace(port_);
    limits.memory = &memory_;
    server_ = Port::Open(std::move(listener), GrpcSessions(echo_, limits)).value();
  }

  void TearDown() override {
    client_.reset();
    server_.reset();
    EXPECT_EQ(memory_.used(), 0);
  }

  GrpcClient::Pending Begin(const std::string& text, const GrpcClient::Options& options = {}) {
    return client_->Begin("Echo", text, options);
  }

  GrpcEcho::Held AwaitHeld() { return arrival_.get(); }

  void AwaitWaiter() const {
    while (memory_.waiting() == 0) std::this_thread::yield();
  }

  // Two of these do not fit at once, and each is many times a stream's window.
  const std::string large_ = std::string(600'000, 'x');
  MemoryBudget memory_{1 << 20};
  GrpcEcho echo_;
  std::future<GrpcEcho::Held> arrival_ = echo_.held.get_future();
  int port_ = 0;
  std::unique_ptr<Port> server_;
  std::optional<GrpcClient> client_;
};

TEST_F(GrpcSessionTest, AnswersMessagesOfEverySizeAtOnceOnOneConnection) {
  Start();
  std::vector<std::pair<std::string, GrpcClient::Pending>> calls;
  for (const int size : {0, 1, 1024, 1025, 65'529, 65'530, 65'531, 600'000, 600'001, 600'002}) {
    for (const char letter : {'a', 'b', 'c'}) {
      const std::string text(size, letter);
      calls.emplace_back(text, Begin(text));
    }
  }
  for (auto& [text, call] : calls) EXPECT_TRUE(call.answer.get().value() == text) << text.size();
}

TEST_F(GrpcSessionTest, CarriesErrorsMetadataAndCompression) {
  Start({.max_body_bytes = 1'000'000});
  EXPECT_EQ(Begin("! 100% naïve").answer.get().status(), absl::NotFoundError("! 100% naïve"));
  EXPECT_EQ(Begin(large_, {.authorization = "me"}).answer.get().status(),
            absl::UnauthenticatedError("me"));
  EXPECT_THAT(Begin(large_ + large_).answer.get(),
              StatusIs(StatusCode::kResourceExhausted, HasSubstr("over the limit")));
  EXPECT_THAT(Begin(std::string(990'000, 'x')).answer.get(),
              StatusIs(StatusCode::kResourceExhausted, HasSubstr("can never fit")));
  EXPECT_TRUE(Begin(large_, {.compresses = true}).answer.get().value() == large_);
  EXPECT_THAT(Begin(large_ + large_, {.compresses = true}).answer.get(),
              StatusIs(StatusCode::kOutOfRange));
}

TEST_F(GrpcSessionTest, TellsTheHandlerTheDeadlineAndThatTheClientHasLeft) {
  Start();
  const GrpcClient::Pending call = Begin("?", {.timeout = std::chrono::hours(2)});
  const GrpcEcho::Held held = AwaitHeld();
  EXPECT_EQ(std::chrono::round<std::chrono::hours>(held.request.deadline - Clock::now()).count(),
            2);
  std::promise<void> left;
  const std::stop_callback on_leaving(held.request.client.has_left, [&] { left.set_value(); });
  call.cancel();
  EXPECT_EQ(left.get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

TEST_F(GrpcSessionTest, AMessageThatWaitsForMemoryHoldsUpNoOther) {
  Start();
  GrpcClient::Pending first = Begin("?" + large_);
  std::optional<GrpcEcho::Held> held = AwaitHeld();
  GrpcClient::Pending second = Begin(large_);
  AwaitWaiter();
  EXPECT_THAT(Begin(std::string(80'000, 'y')).answer.get(), IsOkAndHolds(testing::SizeIs(80'000)));
  held->respond(Payload());
  held.reset();
  EXPECT_TRUE(second.answer.get().value() == large_);
}

TEST_F(GrpcSessionTest, RefusesAMessageThatHasWaitedTooLongButNoProbe) {
  Start({.wait = std::chrono::milliseconds(1)});
  MemoryClaim everything(memory_);
  everything.ForceResize(memory_.capacity());
  EXPECT_EQ(Begin(large_).answer.get().status(), NoRoom());
  EXPECT_THAT(Begin("probe").answer.get(), IsOkAndHolds("probe"));
}

TEST_F(GrpcSessionTest, StreamsResponsesInTheOrderOfTheirRequests) {
  Start();
  std::vector<std::string> requests = {"?", large_, "", large_};
  for (int i = 0; i < 300; ++i) requests.push_back(absl::StrCat(i, std::string(1000, ' ')));
  auto responses = std::async([&] { return client_->Stream("Stream", requests); });
  AwaitHeld().respond(Payload{.bytes = "?"});
  EXPECT_TRUE(responses.get().value() == requests);
  EXPECT_THAT(client_->Stream("Stream", {"a", "!b", "c"}), StatusIs(StatusCode::kNotFound));
  EXPECT_THAT(client_->Stream("Stream", {}), IsOkAndHolds(testing::IsEmpty()));
  EXPECT_THAT(client_->Stream("Echo", {}), StatusIs(StatusCode::kInvalidArgument));
}

TEST_F(GrpcSessionTest, ADrainAnswersEveryone) {
  Start();
  GrpcClient::Pending begun = Begin("?" + large_);
  GrpcEcho::Held held = AwaitHeld();
  GrpcClient::Pending waiting = Begin(large_);
  AwaitWaiter();
  server_->Drain();
  EXPECT_EQ(waiting.answer.get().status(), Stopping());
  EXPECT_THAT(Begin("late").answer.get(), StatusIs(StatusCode::kUnavailable));
  held.respond(Payload{.bytes = "done"});
  EXPECT_THAT(begun.answer.get(), IsOkAndHolds("done"));
}

TEST_F(GrpcSessionTest, RefusesWhatIsLeftWhenTheDrainIsOver) {
  Start();
  GrpcClient::Pending begun = Begin("?");
  const GrpcEcho::Held held = AwaitHeld();
  server_->Drain();
  server_->AwaitOrInterrupt(Clock::now());
  EXPECT_EQ(begun.answer.get().status(), Stopping());
}

TEST_F(GrpcSessionTest, ClosesAConnectionThatIsSilentOrSpeaksAnotherProtocol) {
  Start({.stall = std::chrono::milliseconds(20)});
  EXPECT_FALSE(HttpClient::Connect(port_)->Receive().ok());
  EXPECT_FALSE(HttpClient::Connect(port_)->Ask(FormatHttpRequest("GET", "/v2")).ok());
}

}  // namespace
}  // namespace larder::serve
