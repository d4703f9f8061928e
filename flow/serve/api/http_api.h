// The HTTP routes of the server: the Open Inference Protocol's endpoints, and /metrics.

#ifndef LARDER_FLOW_SERVE_API_HTTP_API_H_
#define LARDER_FLOW_SERVE_API_HTTP_API_H_

#include <memory>

#include "flow/serve/api/call_resources.h"
#include "flow/serve/http/handler.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// Both arguments must outlive the handler and its calls.
std::unique_ptr<HttpHandler> NewHttpApi(const ServerState& server_state, CallResources& resources);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_API_HTTP_API_H_
