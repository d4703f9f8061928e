// Turns the push and pop functions of a plug-in's model into one blocking call that several threads
// may make at once.

#ifndef LARDER_FLOW_SCHED_PLUGIN_MODEL_QUEUES_H_
#define LARDER_FLOW_SCHED_PLUGIN_MODEL_QUEUES_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/sched/message.h"
#include "flow/sched/plugin/loader_api.h"
#include "flow/sched/request.h"
#include "flow/signature.h"

namespace larder::sched {

// Enforces the rules of loader_api.h for push and pop: no two pushes and no two pops overlap, each
// successful push gets one pop, and the model's capacity is never exceeded. Thread-safe.
class ModelQueues {
 public:
  struct Functions {
    LarderRequestQueue requests;
    LarderResponseQueue responses;
  };

  // Internal unless the model has a valid request queue and a valid response queue.
  static absl::StatusOr<Functions> FunctionsOf(const LarderLoadedModel& model);

  // `library` is kept alive until the deleters of the output tensors have run.
  ModelQueues(void* handle, const Functions& functions, std::vector<TensorSpec> outputs,
              std::shared_ptr<void> library);

  const LarderRequestQueue& requests() const { return requests_; }

  // As ModelProxy::Run.
  Response Run(const Message& request, const std::function<bool()>& is_abandoned);

  // Waits for the calls in flight, and refuses later ones.
  void Close();

 private:
  Response PushAndPop(const Message& request, const std::function<bool()>& is_abandoned);
  absl::Status Push(const Message& request, const std::function<bool()>& is_abandoned) const;
  Response Pop(TransactionId transaction) const;

  void* const handle_;
  const LarderRequestQueue requests_;
  const LarderResponseQueue responses_;
  const std::vector<TensorSpec> outputs_;
  const std::shared_ptr<void> library_;

  std::mutex push_mutex_;
  int64_t pushed_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t popped_ = 0;
  int in_flight_ = 0;
  bool closed_ = false;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_MODEL_QUEUES_H_
