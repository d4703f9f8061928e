// One copy of a stage's model, and the threads that drive it.

#ifndef LARDER_FLOW_SCHED_STAGE_REPLICA_H_
#define LARDER_FLOW_SCHED_STAGE_REPLICA_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/types/span.h"
#include "flow/sched/message.h"
#include "flow/sched/plugin/model_proxy.h"
#include "flow/sched/settings.h"
#include "flow/sched/stage/inbox.h"
#include "flow/sched/stage/merger.h"
#include "flow/sched/stats.h"

namespace larder::sched {

// Has two lanes, if the model's queue takes two requests. Each takes a batch, merges it, hands it
// to the model and passes on its results, so one prepares while the other waits for the model.
// Thread-safe.
class Replica {
 public:
  // Called on the lanes, with no lock held.
  struct Sinks {
    std::function<void()> has_room;
    std::function<void(ReplicaReport)> report;
    // Gets each job's outputs or error, unless it was abandoned. It may wait.
    std::function<void(std::vector<Message>)> results;
    // Follows the last result, after Close.
    std::function<void()> finished;
  };

  // The model's notes get the name of `stage`.
  Replica(std::string stage, std::unique_ptr<ModelProxy> model, const Batching& batching,
          Sinks sinks);
  // Join has been called.
  ~Replica() = default;

  const ModelProxy& model() const { return *model_; }

  bool HasRoom() const { return inbox_.HasRoom(); }
  // The tensors fit the model's signature.
  void Add(Message message);
  void Close() { inbox_.Close(); }

  // Waits for Close and the last result, and unloads the model. One thread may call it, repeatedly.
  void Join();

 private:
  struct Run {
    std::vector<Merger::Tensors> outputs;  // Of each job.
    std::vector<Note> notes;
  };
  using Outcome = absl::StatusOr<Run>;

  // What the model's runs for one batch gave.
  struct Tally {
    std::vector<Message> results;
    int64_t runs = 0;
    bool answered = false;
    bool broke = false;
  };

  void RunLane();
  Outcome RunMerged(absl::Span<const Job> jobs, Tally& tally);
  void Settle(absl::Span<const Job> jobs, Outcome outcome, Tally& tally);
  void Record(absl::Span<const Job> jobs, Outcome outcome, Tally& tally) const;
  ReplicaReport Count(int64_t jobs, const Tally& tally, Clock::duration time);

  const std::string stage_;
  const std::unique_ptr<ModelProxy> model_;
  const Merger merger_;
  const Sinks sinks_;
  Inbox inbox_;

  std::mutex mutex_;
  int64_t added_ = 0;
  ReplicaReport report_;
  int lanes_left_;
  std::vector<std::thread> lanes_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_REPLICA_H_
