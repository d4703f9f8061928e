#include "flow/serve/http/session.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "flow/serve/http/messages.h"

namespace larder::serve {
namespace {

using Progress = RequestParser::Progress;

// How long an idle connection stays open after a drain begins, in case a request is on its way.
constexpr std::chrono::milliseconds kDrainGrace{250};
constexpr std::chrono::milliseconds kOverLimitTimeout{1000};
constexpr int kSpareConnections = 64;

class HttpSession final : public Session {
 public:
  HttpSession(Connection& connection, HttpHandler& handler, const RequestLimits& limits,
              bool over_limit)
      : connection_(connection), handler_(handler), limits_(limits), over_limit_(over_limit) {
    if (over_limit) limits_.idle = limits_.transfer = kOverLimitTimeout;
  }

  void Start() override {
    parser_ = RequestParser::Create();
    request_ = {.over_limit = over_limit_};
    framing_ = {};
    Enter(State::kIdle, draining_ ? kDrainGrace : limits_.idle);
    ReadHead();
  }

  void OnTick(Clock::time_point now) override {
    switch (state_) {
      case State::kIdle:
        if (now > deadline_) connection_.Close();
        break;
      case State::kReading:
        if (now > std::min(deadline_, connection_.last_read() + limits_.stall))
          StopReading(408, "the request did not arrive in time");
        break;
      case State::kWaiting:
      case State::kHandling:
        // Most requests end within a tick, and are spared this system call.
        if (now > deadline_ && connection_.PeerHasLeft()) return connection_.Close();
        admission_.OnTick(now);
        break;
      case State::kWriting:
        if (now > std::min(deadline_, connection_.last_write() + limits_.stall))
          connection_.Close();
        break;
    }
  }

  void OnDrain() override {
    draining_ = true;
    if (state_ == State::kIdle) Enter(State::kIdle, kDrainGrace);
    admission_.Refuse(Stopping());
  }

  void OnInterrupt() override {
    if (state_ == State::kReading) StopReading(503, Stopping().message());
    admission_.Refuse(Stopping());
    if (state_ != State::kHandling) return;
    awaited_.request_stop();
    Refuse(503, Stopping().message());
  }

  void OnClose() override {
    admission_.Cancel();
    awaited_.request_stop();
  }

 private:
  enum class State : uint8_t { kIdle, kReading, kWaiting, kHandling, kWriting };

  void Enter(State state, Clock::duration limit) {
    state_ = state;
    deadline_ = Clock::now() + limit;
  }

  // Reads into `place`, and goes on with `next` unless the request cannot be completed.
  template <typename Next>
  void Read(absl::Span<char> place, Next next) {
    connection_.Read(place, [this, next](size_t size) {
      if (stopped_) return Refuse(stopped_->first, stopped_->second);
      if (size > 0) return next(size);
      state_ == State::kIdle ? connection_.Close() : Refuse(400, "the request is cut short");
    });
  }

  // Extends `input_`.
  void ReadMore(void (HttpSession::*next)()) {
    if (!input_.empty()) std::memmove(buffer_.get(), input_.data(), input_.size());
    input_ = {buffer_.get(), input_.size()};
    Read({buffer_.get() + input_.size(), kMaxHeadBytes - input_.size()}, [this, next](size_t size) {
      input_ = {buffer_.get(), input_.size() + size};
      (this->*next)();
    });
  }

  // The reply has to wait until the read in progress has ended.
  void StopReading(int status, std::string_view cause) {
    stopped_.emplace(status, cause);
    connection_.CancelRead();
  }

  void ReadHead() {
    if (state_ == State::kIdle && !input_.empty()) Enter(State::kReading, limits_.transfer);
    const Progress progress = parser_->ParseHead(input_, request_, framing_);
    is_head_request_ = request_.method == "HEAD";
    if (progress == Progress::kNeedsMore) return ReadMore(&HttpSession::ReadHead);
    if (progress == Progress::kRefused)
      return Refuse(parser_->refusal().status, parser_->refusal().cause);
    const uint64_t length = framing_.length.value_or(0);
    if (const absl::Status fits = limits_.CheckSize(length); !fits.ok())
      return Refuse(413, fits.message());
    if (std::optional<HttpReply> refusal = handler_.Screen(request_))
      return Reply(*std::move(refusal), /*is_last=*/request_.has_body);
    if (!request_.has_body) return Handle();
    Enter(State::kWaiting, kTick);
    admission_.Begin(static_cast<int64_t>(framing_.length.value_or(kMaxHeadBytes)),
                     [this](absl::StatusOr<Payload> body) { BeginBody(std::move(body)); });
  }

  void BeginBody(absl::StatusOr<Payload> body) {
    if (!body.ok())
      return Refuse(absl::IsUnavailable(body.status()) ? 503 : 429, body.status().message());
    request_.body = *std::move(body);
    request_.body.is_compressed = framing_.is_compressed;
    if (!framing_.expects_continue) return ReadBody();
    Enter(State::kWriting, limits_.transfer);
    connection_.Write("HTTP/1.1 100 Continue\r\n\r\n", "", [this] { ReadBody(); });
  }

  void ReadBody() {
    Enter(State::kReading, limits_.transfer);
    if (!framing_.length) return ReadChunks();
    std::string& bytes = request_.body.bytes;
    bytes.append(input_.substr(0, *framing_.length));
    const size_t filled = bytes.size();
    input_.remove_prefix(filled);
    bytes.resize(*framing_.length);
    ReadRest(filled);
  }

  void ReadRest(size_t filled) {
    const absl::Span<char> rest = absl::MakeSpan(request_.body.bytes).subspan(filled);
    if (rest.empty()) return Handle();
    Read(rest, [this, filled](size_t size) { ReadRest(filled + size); });
  }

  // The size of a chunked body is not known, so its claim grows as it arrives.
  void ReadChunks() {
    Payload& body = request_.body;
    if (const size_t needed = body.bytes.size() + input_.size(); needed > body.bytes.capacity()) {
      const size_t most = limits_.max_body_bytes + kMaxHeadBytes;
      const absl::Status room =
          body.Reserve(static_cast<int64_t>(std::min(needed + needed / 2, most)));
      if (!room.ok()) return Refuse(absl::IsOutOfRange(room) ? 413 : 429, room.message());
    }
    const Progress progress = parser_->ParseChunks(input_, body.bytes);
    if (const absl::Status fits = limits_.CheckSize(body.bytes.size()); !fits.ok())
      return Refuse(413, fits.message());
    if (progress == Progress::kRefused)
      return Refuse(parser_->refusal().status, parser_->refusal().cause);
    progress == Progress::kDone ? Handle() : ReadMore(&HttpSession::ReadChunks);
  }

  void Handle() {
    Enter(State::kHandling, kTick);
    const Client client = request_.client = {connection_.shared_from_this(), awaited_.get_token()};
    handler_.Handle(std::exchange(request_, {}), [this, client](HttpReply reply) {
      client.connection->Post([this, reply = std::move(reply)]() mutable {
        if (!awaited_.stop_requested()) Reply(std::move(reply), /*is_last=*/false);
      });
    });
  }

  // What follows a refused request cannot be trusted to be another request.
  void Refuse(int status, std::string_view cause) {
    Reply(handler_.Refusal(status, cause), /*is_last=*/true);
  }

  void Reply(HttpReply reply, bool is_last) {
    is_last = is_last || over_limit_ || draining_ || !framing_.keeps_alive;
    request_ = {};
    reply_head_ = FormatHead(reply, is_last);
    const std::string_view body = reply_.emplace(std::move(reply)).body;
    Enter(State::kWriting, limits_.transfer);
    connection_.Write(reply_head_, is_head_request_ ? "" : body, [this, is_last] {
      reply_.reset();
      is_last ? connection_.Linger() : Start();
    });
  }

  Connection& connection_;
  HttpHandler& handler_;
  RequestLimits limits_;
  const bool over_limit_;
  bool draining_ = false;
  Admission admission_{connection_, limits_};
  // A stop is requested when the connection will send no further reply of the handler's.
  std::stop_source awaited_;

  const std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kMaxHeadBytes);
  // The part of `buffer_` that has been received but not yet used.
  std::string_view input_;

  // The state of the exchange in progress.
  State state_ = State::kIdle;
  Clock::time_point deadline_;
  std::unique_ptr<RequestParser> parser_;
  HttpRequest request_;
  RequestParser::Framing framing_;
  bool is_head_request_ = false;
  std::optional<std::pair<int, std::string>> stopped_;  // The status and cause of StopReading.
  std::string reply_head_;
  std::optional<HttpReply> reply_;
};

}  // namespace

PortOptions HttpSessions(HttpHandler& handler, const RequestLimits& limits) {
  return {.new_session =
              [&handler, limits](Connection& connection, bool over_limit) {
                return std::make_unique<HttpSession>(connection, handler, limits, over_limit);
              },
          .spare_connections = kSpareConnections};
}

}  // namespace larder::serve
