// The handling of one inference request, for both HTTP and gRPC: finding the model, submitting the
// inputs to its pipeline, building the response and recording the metrics.

#ifndef LARDER_FLOW_SERVE_INFER_CALL_H_
#define LARDER_FLOW_SERVE_INFER_CALL_H_

#include <chrono>
#include <cstdint>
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
  // The request's latency is measured from construction. `transport` is a label for the metrics,
  // and must be a string literal.
  InferCall(const ServerState& server_state, std::string_view transport);

  // Never blocks. `request` may hold the error from decoding the request, which Finish then
  // returns. `on_ready` is called exactly once, on any thread, even inside Start or Cancel, so it
  // must do no more than wake whoever calls Finish.
  void Start(std::string_view name, std::string_view version, absl::StatusOr<InferRequest> request,
             sched::Deadline deadline, const std::function<void()>& on_ready);

  void Cancel();

  // Once `on_ready` has been called, the size of the model's outputs. Empty if the request failed.
  std::optional<int64_t> OutputBytes() const;
  // Between a successful run and Finish, the outputs that the client has asked for.
  absl::StatusOr<std::vector<NamedTensor>> Outputs() const { return SelectedOutputs(*model_); }

  // Passes the response to `encode` if the request succeeded, and counts the request in the
  // metrics. The errors are meant for the client: NotFound only for an unknown model or version,
  // InvalidArgument for an unknown id as for any bad input, DeadlineExceeded only for the client's
  // own deadline, and Unavailable for a store that does not answer.
  absl::Status Finish(absl::FunctionRef<absl::Status(const InferResponse&)> encode);

 private:
  struct Selected {
    size_t position;  // Among the outputs in the model's metadata.
    bool binary;
  };

  absl::Status Submit(InferRequest request, const std::function<void()>& on_ready);
  absl::Status SelectOutputs(const InferRequest& request);
  absl::Status ForClient(const absl::Status& model_error) const;
  absl::StatusOr<std::vector<NamedTensor>> SelectedOutputs(const ServedModel& model) const;
  absl::StatusOr<InferResponse> Respond(const ServedModel& model) const;

  const ServerState& server_state_;
  const std::string_view transport_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  // Set before `on_ready` is called, by the thread that calls `on_ready`.
  sched::Response outcome_;

  // Guards the members below. The scheduler's callback never locks this mutex.
  std::mutex mutex_;
  ModelHandle model_;
  std::optional<sched::TransactionId> transaction_;
  bool is_cancelled_ = false;
  sched::Deadline deadline_ = sched::kNoDeadline;
  std::string id_;
  int64_t rows_ = 1;  // For the model's statistics.
  std::vector<Selected> selected_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_INFER_CALL_H_
