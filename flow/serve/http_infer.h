// The HTTP route for inference.

#ifndef LARDER_FLOW_SERVE_HTTP_INFER_H_
#define LARDER_FLOW_SERVE_HTTP_INFER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "flow/serve/http/handler.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// Decodes the request, waits for the model's answer and encodes it. `version` may be empty. Fails
// as InferCall::Finish does. Thread-safe.
absl::StatusOr<HttpReply> AnswerHttpInfer(const ServerState& server_state,
                                          const HttpRequest& request, std::string_view name,
                                          std::string_view version);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_INFER_H_
