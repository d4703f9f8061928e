// A model between queues.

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

// For a stage whose models are loaded and whose queues exist.
struct StageOptions {
  std::string name;
  StageSettings settings;
  // At least one. Together they hold each of the model's inputs once.
  std::vector<Tap> inputs;
  std::vector<Tap> outputs;
  // Gets the error of each group that is dropped, to tell its caller. Without it, none is dropped.
  std::function<void(Message)> on_drop;
  // Whether the inputs' writers have made sure that they fit the model's signature.
  bool inputs_fit = false;
};

// The queue on which that many replicas report to their router.
QueueOptions StatusQueueOptions(std::string_view stage, int replicas);

//   inputs -> aligner -> router -> replicas -> outputs
//                          ^----------' status queue
//
// Groups are joined before they are routed, so all parts of a transaction meet at one replica.
// Results may leave in any order. Thread-safe. The queues outlive it, have no other reader or
// writer on its side, and are not in use while it is made or destroyed.
class Stage {
 public:
  // `models` has one for each replica, all with the same signature.
  Stage(StageOptions options, std::vector<std::unique_ptr<ModelProxy>> models);
  ~Stage() { Stop(); }

  StageStats stats() const;

  // Closes the inputs, finishes what they hold and unloads the models. The outputs must be read
  // meanwhile, or closed. One thread may call it, repeatedly.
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

  // A batch at a time, so that a lane holds none while it works for the stages downstream.
  BasicQueue<std::vector<Message>> results_;
  std::vector<Message> leaving_;  // The rest of a batch, last first.
  FanOut fan_out_;
  std::vector<std::unique_ptr<Replica>> replicas_;
  FanIn fan_in_;
  std::atomic<int> unfinished_;  // Replicas.
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_STAGE_H_
