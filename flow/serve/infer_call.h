// One inference request, on its way through a model.

#ifndef LARDER_FLOW_SERVE_INFER_CALL_H_
#define LARDER_FLOW_SERVE_INFER_CALL_H_

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/sched/message.h"
#include "flow/sched/request.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

// Call Start, wait for `on_ready`, then call Finish. Any thread may Cancel at any time.
class InferCall {
 public:
  // Latency is counted from here. `transport` is a literal, for the metrics.
  InferCall(const ServerState& server_state, std::string_view transport);

  // Never waits. `request` may be the failure to decode one. `on_ready` is called exactly once, on
  // any thread, even inside Start or Cancel; it must only pass the news on.
  void Start(std::string_view name, std::string_view version, absl::StatusOr<InferRequest> request,
             sched::Deadline deadline, const std::function<void()>& on_ready);

  void Cancel();

  // Gives the response, if there is one, to `encode`, and counts the request. The errors are the
  // client's: NotFound only for the model, InvalidArgument for a bad id as for any bad input,
  // DeadlineExceeded only for its own deadline, and Unavailable for a store that does not answer.
  absl::Status Finish(absl::FunctionRef<absl::Status(const InferResponse&)> encode);

 private:
  struct Selected {
    size_t position;  // Among the model's outputs.
    bool binary;
  };

  absl::Status Submit(InferRequest request, const std::function<void()>& on_ready);
  absl::Status SelectOutputs(const InferRequest& request);
  absl::Status ForClient(const absl::Status& model_error) const;
  InferResponse Respond(const ModelMetadata& model) const;

  const ServerState& server_state_;
  const std::string_view transport_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  // Set before `on_ready`, by whichever thread calls it.
  sched::Response outcome_;

  // Guards the rest. The scheduler's callback never takes it.
  std::mutex mutex_;
  Lease model_;
  std::optional<sched::TransactionId> transaction_;
  bool is_cancelled_ = false;
  sched::Deadline deadline_ = sched::kNoDeadline;
  std::string id_;
  std::vector<Selected> selected_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_INFER_CALL_H_
