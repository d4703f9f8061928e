// The gRPC services of the server: the Open Inference Protocol with Triton's extensions, and
// health.

#ifndef LARDER_FLOW_SERVE_API_GRPC_API_H_
#define LARDER_FLOW_SERVE_API_GRPC_API_H_

#include <memory>

#include "flow/serve/api/call_resources.h"
#include "flow/serve/grpc/handler.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// Both arguments must outlive the handler and its calls.
std::unique_ptr<GrpcHandler> NewGrpcApi(const ServerState& server_state, CallResources& resources);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_API_GRPC_API_H_
