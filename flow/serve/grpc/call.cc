#include "flow/serve/grpc/call.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace larder::serve {
namespace {

// Stands for the bookkeeping of one request and its response. A unary request of up to this size,
// such as a health probe, does not wait for memory.
constexpr int64_t kRequestOverhead = 1024;
// A frame's padding counts against the window too.
constexpr int64_t kLargestPadding = 256;
// A stream whose client has this much to read is not asked for further requests.
constexpr int64_t kMaxUnsentBytes = 1 << 20;

}  // namespace

void GrpcCall::OnEndOfHeaders() {
  if (absl::Status sound = metadata_.Check(); !sound.ok()) return Finish(std::move(sound));
  const absl::StatusOr<GrpcHandler::Kind> kind =
      environment_.handler.Screen(metadata_.method, std::exchange(metadata_.authorization, {}));
  if (!kind.ok()) return Finish(kind.status());
  is_streaming_ = *kind == GrpcHandler::Kind::kStreaming;
}

void GrpcCall::OnData(std::string_view bytes) {
  Consume(bytes);
  AskForMore();
}

void GrpcCall::Consume(std::string_view bytes) {
  const auto fill = [&](std::string& text, size_t size) {
    const std::string_view taken = bytes.substr(0, size - text.size());
    bytes.remove_prefix(taken.size());
    return text.append(taken).size() == size;
  };
  while (!status_.has_value()) {
    if (admission_.is_waiting()) {
      backlog_.reserve(kStreamWindow);
      backlog_ += bytes;
      return;
    }
    if (message_.has_value()) {
      if (!fill(message_->bytes, length_)) return;
      Dispatch();
    } else {
      if (!fill(prefix_, kPrefixBytes)) return;
      BeginMessage();
    }
  }
}

void GrpcCall::BeginMessage() {
  began_at_ = Clock::now();
  uint32_t length = 0;
  std::memcpy(&length, &prefix_[1], sizeof(length));
  length_ = be32toh(length);
  if (absl::Status fits = environment_.limits.CheckSize(length_); !fits.ok())
    return Finish(std::move(fits));
  if (prefix_[0] != 0 && !metadata_.has_encoding)
    return Finish(absl::InternalError("a message is compressed, but the call names no encoding"));
  if (!is_streaming_ && length_ <= kRequestOverhead) {
    message_ = Payload{.memory = MemoryClaim(*environment_.limits.memory)};
    return;
  }
  admission_.Begin(std::max(static_cast<int64_t>(length_), kRequestOverhead),
                   [this](absl::StatusOr<Payload> message) { OnAdmitted(std::move(message)); });
  has_waited_ = admission_.is_waiting();
}

void GrpcCall::OnAdmitted(absl::StatusOr<Payload> message) {
  if (!message.ok()) return Finish(message.status());
  message_ = *std::move(message);
  if (!std::exchange(has_waited_, false)) return;
  began_at_ = Clock::now();
  OnData(std::exchange(backlog_, {}));
  if (has_input_ended_) OnEndOfInput();
}

void GrpcCall::AskForMore() {
  if (status_.has_value() || admission_.is_waiting()) return;
  const int64_t missing = message_ ? static_cast<int64_t>(length_ - message_->bytes.size()) : 0;
  const bool is_behind = unsent_bytes_ > kMaxUnsentBytes;
  if (is_behind && missing == 0) return;
  const int64_t ahead = is_streaming_ && !is_behind ? kStreamWindow : kLargestPadding;
  environment_.transport.OpenWindow(id_, missing + ahead / 2, missing + ahead);
}

void GrpcCall::OnEndOfInput() {
  has_input_ended_ = true;
  if (admission_.is_waiting()) return;
  const bool is_whole = is_streaming_ && prefix_.empty();
  Finish(is_whole ? absl::OkStatus()
                  : absl::InvalidArgumentError("the call has no request that can be read"));
}

void GrpcCall::Dispatch() {
  Payload body = *std::exchange(message_, std::nullopt);
  body.is_compressed = std::exchange(prefix_, {})[0] != 0;
  const int64_t number = first_response_ + std::ssize(responses_);
  responses_.push_back({.place = MemoryClaim(*environment_.limits.memory)});
  responses_.back().place.ForceResize(kRequestOverhead);
  if (!is_streaming_) status_ = absl::OkStatus();
  const Client client = {environment_.connection.shared_from_this(), awaited_.get_token()};
  environment_.handler.Handle(
      {metadata_.method, metadata_.deadline, std::move(body), client},
      [call = weak_from_this(), number, client](absl::StatusOr<Payload> message) {
        client.connection->Post([call, number, message = std::move(message)]() mutable {
          if (const auto alive = call.lock()) alive->OnResponse(number, std::move(message));
        });
      });
}

void GrpcCall::OnResponse(int64_t number, absl::StatusOr<Payload> message) {
  const int64_t position = number - first_response_;
  if (position >= std::ssize(responses_)) return;
  if (message.ok()) {
    Response& response = responses_[position];
    const int64_t size = std::ssize(message->bytes);
    // A message that has no claim of its own is counted here.
    if (message->memory.bytes() == 0) response.place.ForceResize(kRequestOverhead + size);
    unsent_bytes_ += size;
    response.message = *std::move(message);
    response.ready_at = Clock::now();
    if (position == 0) environment_.transport.OnOutput(id_);
    return;
  }
  responses_.resize(position);
  status_.reset();
  Finish(message.status());
}

void GrpcCall::Finish(absl::Status status) {
  if (status_.has_value()) return;
  status_ = std::move(status);
  admission_.Cancel();
  message_.reset();
  std::string().swap(backlog_);
  environment_.transport.OnOutput(id_);
}

void GrpcCall::Abort(absl::Status status) {
  const auto is_ready = [](const Response& response) { return response.message.has_value(); };
  const auto unanswered = std::ranges::find_if_not(responses_, is_ready);
  if (unanswered != responses_.end()) status_.reset();
  responses_.erase(unanswered, responses_.end());
  awaited_.request_stop();
  Finish(std::move(status));
}

void GrpcCall::OnDrain() {
  if (is_streaming_ || admission_.is_waiting()) Finish(Stopping());
}

void GrpcCall::OnTick(Clock::time_point now) {
  const RequestLimits& limits = environment_.limits;
  admission_.OnTick(now);
  // A stream may rest between messages for as long as it likes.
  const bool is_receiving = !admission_.is_waiting() && (!is_streaming_ || message_.has_value());
  const Clock::time_point progress = std::max(began_at_, environment_.connection.last_read());
  if (is_receiving && now > std::min(began_at_ + limits.transfer, progress + limits.stall))
    Finish(absl::DeadlineExceededError("the request did not arrive in time"));
  const auto is_overdue = [&](const Response& response) {
    return response.message.has_value() && now > response.ready_at + limits.transfer;
  };
  const bool has_stalled = !responses_.empty() && responses_.front().message.has_value() &&
                           now > std::max(responses_.front().ready_at, last_taken_) + limits.stall;
  if (has_stalled || std::ranges::any_of(responses_, is_overdue)) environment_.transport.Reset(id_);
}

size_t GrpcCall::TakeOutput(absl::Span<uint8_t> place) {
  const size_t room = place.size();
  while (!place.empty() && !responses_.empty() && responses_.front().message.has_value()) {
    Response& response = responses_.front();
    const std::string_view body = response.message->bytes;
    std::array<char, kPrefixBytes> prefix = {};
    const uint32_t length = htobe32(static_cast<uint32_t>(body.size()));
    std::memcpy(&prefix[1], &length, sizeof(length));
    const std::string_view unsent =
        response.sent < kPrefixBytes
            ? std::string_view(prefix.begin() + response.sent, prefix.end())
            : body.substr(response.sent - kPrefixBytes);
    const size_t size = unsent.copy(reinterpret_cast<char*>(place.data()), place.size());
    place.remove_prefix(size);
    response.sent += size;
    if (response.sent < kPrefixBytes + body.size()) continue;
    unsent_bytes_ -= std::ssize(body);
    responses_.pop_front();
    ++first_response_;
  }
  if (place.size() < room) last_taken_ = Clock::now();
  AskForMore();
  return room - place.size();
}

}  // namespace larder::serve
