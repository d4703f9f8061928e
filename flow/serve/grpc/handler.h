// The interface between a gRPC session and the application that answers its calls. Messages are
// serialized bytes, and errors are statuses with gRPC's codes.

#ifndef LARDER_FLOW_SERVE_GRPC_HANDLER_H_
#define LARDER_FLOW_SERVE_GRPC_HANDLER_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "flow/serve/net/connection.h"
#include "flow/serve/net/payload.h"

namespace larder::serve {

struct GrpcMessage {
  // The full name, such as "/grpc.health.v1.Health/Check". Valid only during Handle.
  std::string_view method;
  // The latest time if the call has no deadline.
  Clock::time_point deadline;
  Payload body;
  Client client;
};

// Implementations must be thread-safe, and must not block: they run on the connections' threads.
class GrpcHandler {
 public:
  enum class Kind : uint8_t {
    kUnary,
    // Any number of requests, each with one response. The responses keep the requests' order.
    kStreaming,
  };
  using Respond = absl::AnyInvocable<void(absl::StatusOr<Payload>)>;

  virtual ~GrpcHandler() = default;

  // Called before any of a call's messages is read. An error ends the call.
  virtual absl::StatusOr<Kind> Screen(std::string_view method, std::string_view authorization) = 0;

  // Must call `respond` once, on any thread, and then destroy it. An error ends the call.
  virtual void Handle(GrpcMessage request, Respond respond) = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_GRPC_HANDLER_H_
