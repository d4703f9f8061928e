// The HTTP routes of the server: the Open Inference Protocol's endpoints, and /metrics.

#ifndef LARDER_FLOW_SERVE_HTTP_API_H_
#define LARDER_FLOW_SERVE_HTTP_API_H_

#include <memory>

#include "flow/serve/http/handler.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// `server_state` must outlive the handler.
std::unique_ptr<HttpHandler> NewHttpApi(const ServerState& server_state);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_API_H_
