// The HTTP route for inference.

#ifndef LARDER_FLOW_SERVE_API_HTTP_INFER_H_
#define LARDER_FLOW_SERVE_API_HTTP_INFER_H_

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "flow/serve/api/call_resources.h"
#include "flow/serve/http/handler.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// Does not block. Calls `done` once, on any thread, with the reply or with an error as from
// InferCall::Finish. The references must stay valid until then.
void BeginHttpInfer(const ServerState& server_state, CallResources& resources, HttpRequest request,
                    ModelRef model, absl::AnyInvocable<void(absl::StatusOr<HttpReply>)> done);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_API_HTTP_INFER_H_
