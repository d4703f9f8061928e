// One running stage of a pipeline. A stage joins the messages of its input queues, runs them in
// batches on the replicas of its model, and writes the results to its output queues.

#ifndef LARDER_FLOW_SCHED_STAGE_STAGE_H_
#define LARDER_FLOW_SCHED_STAGE_STAGE_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flow/sched/message.h"
#include "flow/sched/plugin/model_proxy.h"
#include "flow/sched/queues/fan_in.h"
#include "flow/sched/queues/fan_out.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/settings.h"
#include "flow/sched/stage/replica.h"
#include "flow/sched/stage/router.h"
#include "flow/sched/stats.h"

namespace larder::sched {

// The options of a stage whose models are already loaded and whose queues already exist.
struct StageOptions {
  std::string name;
  StageSettings settings;
  // There must be at least one input queue. Together, the queues carry each model input exactly
  // once.
  std::vector<QueueBinding> inputs;
  std::vector<QueueBinding> outputs;
  // Receives the error of each dropped group, so that the request's caller can be told. If this is
  // null, no group is dropped.
  std::function<void(Message)> on_drop;
  // Whether the writers of the input queues have already checked the tensors against the model's
  // signature.
  bool inputs_fit = false;
};

// The options of the queue on which a stage's replicas send their reports to its router.
QueueOptions StatusQueueOptions(std::string_view stage, int replicas);

//   inputs -> aligner -> router -> replicas -> outputs
//                          ^----------' status queue
//
// Groups are joined before they are routed, so all parts of a transaction meet at one replica.
// Results may leave in any order. Thread-safe. The queues must outlive the stage, and must not be
// in use while it is constructed or destroyed. The stage must be the only reader of its inputs and
// the only writer of its outputs.
class Stage {
 public:
  // `models` has one model for each replica, all with the same signature.
  Stage(StageOptions options, std::vector<std::unique_ptr<ModelProxy>> models);
  ~Stage() { Stop(); }

  StageStats stats() const;

  // Closes the input queues, finishes the messages in them and unloads the models. Meanwhile, the
  // output queues must be read or be closed. Only one thread may call Stop, but it may do so more
  // than once.
  void Stop();

 private:
  bool Route(Message& message);
  std::optional<Message> NextResult();
  void ReadReports();
  Replica::Sinks SinksFor(int replica);

  const StageOptions options_;
  BasicQueue<ReplicaReport> status_;
  mutable std::mutex mutex_;
  Router router_;

  // A worker pushes a whole batch's results at once. The push may run the work of later stages on
  // the worker's thread, and no result should be held back during that work.
  BasicQueue<std::vector<Message>> results_;
  std::vector<Message> leaving_;  // The unsent results of a batch, in reverse order.
  FanOut fan_out_;
  std::vector<std::unique_ptr<Replica>> replicas_;
  FanIn fan_in_;
  std::atomic<int> unfinished_;  // The number of replicas that have not finished.
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_STAGE_H_
