// One gRPC call: cuts its input into messages, passes those to the handler, and puts the responses
// in order. It claims each message's memory before it lets the client send that message.

#ifndef LARDER_FLOW_SERVE_GRPC_CALL_H_
#define LARDER_FLOW_SERVE_GRPC_CALL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/serve/grpc/handler.h"
#include "flow/serve/grpc/metadata.h"
#include "flow/serve/net/admission.h"

namespace larder::serve {

// How much a client may send on a stream before the server has asked for it. It is HTTP/2's
// default.
inline constexpr int64_t kStreamWindow = 65'535;

// Used only on the connection's thread.
class GrpcCall : public std::enable_shared_from_this<GrpcCall> {
 public:
  // What a call needs from the HTTP/2 connection that carries it. `id` is the call's stream.
  class Transport {
   public:
    virtual ~Transport() = default;

    // Lets the client send `wanted` more bytes, unless it may still send `needed`.
    virtual void OpenWindow(int32_t id, int64_t needed, int64_t wanted) = 0;
    // TakeOutput has more to give, or the call has its outcome.
    virtual void OnOutput(int32_t id) = 0;
    // Drops the stream, with no status.
    virtual void Reset(int32_t id) = 0;
  };

  // The references must outlive the call.
  struct Environment {
    Connection& connection;
    Transport& transport;
    GrpcHandler& handler;
    const RequestLimits& limits;
  };

  GrpcCall(const Environment& environment, int32_t id) : environment_(environment), id_(id) {}
  ~GrpcCall() { awaited_.request_stop(); }

  CallMetadata& metadata() { return metadata_; }
  void OnEndOfHeaders();
  void OnData(std::string_view bytes);
  void OnEndOfInput();
  void OnTick(Clock::time_point now);
  void OnDrain();

  // Ends the call with `status`, after the responses to the requests that it has accepted.
  void Finish(absl::Status status);
  // Ends the call without waiting for any response.
  void Abort(absl::Status status);

  // Moves bytes of the responses into `place`, and returns their number.
  size_t TakeOutput(absl::Span<uint8_t> place);
  // Null until all that is left to send is this status.
  const absl::Status* outcome() const {
    return responses_.empty() && status_.has_value() ? &*status_ : nullptr;
  }

 private:
  // Each message comes after a byte that says whether it is compressed, and four with its length.
  static constexpr size_t kPrefixBytes = 5;

  struct Response {
    // Keeps a client that reads nothing from piling up responses without limit.
    MemoryClaim place;
    std::optional<Payload> message;
    Clock::time_point ready_at;
    size_t sent = 0;  // With the prefix.
  };

  void Consume(std::string_view bytes);
  void BeginMessage();
  void OnAdmitted(absl::StatusOr<Payload> message);
  void Dispatch();
  void OnResponse(int64_t number, absl::StatusOr<Payload> message);
  void AskForMore();

  const Environment& environment_;
  const int32_t id_;
  CallMetadata metadata_;
  bool is_streaming_ = false;
  std::stop_source awaited_;

  // The message that is arriving, and when it began to.
  std::string prefix_;
  size_t length_ = 0;
  std::optional<Payload> message_;
  Clock::time_point began_at_ = Clock::now();
  Admission admission_{environment_.connection, environment_.limits};
  // What arrives while a message waits for memory. The stream's window bounds it.
  std::string backlog_;
  bool has_waited_ = false;
  bool has_input_ended_ = false;

  std::deque<Response> responses_;
  // The size of the responses that are ready, and when the client last took any of them.
  int64_t unsent_bytes_ = 0;
  Clock::time_point last_taken_;
  int64_t first_response_ = 0;  // The number of the request that the front answers.
  // Set once no further request is accepted.
  std::optional<absl::Status> status_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_GRPC_CALL_H_
