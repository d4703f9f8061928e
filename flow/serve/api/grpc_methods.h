// The server's unary gRPC methods other than ModelInfer, as a table that the transport looks up.

#ifndef LARDER_FLOW_SERVE_API_GRPC_METHODS_H_
#define LARDER_FLOW_SERVE_API_GRPC_METHODS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// What a method needs to answer one call. It borrows everything for the length of that call.
struct GrpcRequest {
  const ServerState& server_state;
  // The serialized request message.
  std::string_view bytes;
  // Only loads and unloads use this.
  Repository::IsAbandoned is_abandoned = nullptr;
};

struct GrpcMethod {
  // The full name, such as "/inference.GRPCInferenceService/ServerLive".
  std::string_view name;
  // Returns the serialized response, or the status for the client. Thread-safe. The transport must
  // first pass `access` to ServerState::CheckAccess.
  absl::StatusOr<std::string> (*answer)(const GrpcRequest&);
  Access access = Access::kClient;
};

// Returns null if the table has no such method. The result lives as long as the process.
const GrpcMethod* FindGrpcMethod(std::string_view full_name);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_API_GRPC_METHODS_H_
