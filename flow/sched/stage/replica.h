// A replica is one loaded copy of a stage's model, with the queue of requests that wait for it and
// the worker threads that run batches on it.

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
#include "flow/sched/stage/batch_queue.h"
#include "flow/sched/stage/merger.h"
#include "flow/sched/stats.h"

namespace larder::sched {

// Has two workers if the model accepts two requests at once, and otherwise one. Each worker takes a
// batch, merges it, runs the model and passes on the results, so one worker can prepare a batch
// while the other waits for the model. Thread-safe.
class Replica {
 public:
  // The sinks are called on the workers' threads, with no lock held.
  struct Sinks {
    std::function<void()> has_room;
    std::function<void(ReplicaReport)> report;
    // Receives each job's outputs or error, unless the job was abandoned. May block.
    std::function<void(std::vector<Message>)> results;
    // Called once, after Close and the last result.
    std::function<void()> finished;
  };

  // `stage` is the stage's name, which is written into the model's notes.
  Replica(std::string stage, std::unique_ptr<ModelProxy> model, const Batching& batching,
          Sinks sinks);
  // Join must have been called.
  ~Replica() = default;

  const ModelProxy& model() const { return *model_; }

  bool HasRoom() const { return batch_queue_.HasRoom(); }
  // The message's tensors must fit the model's signature.
  void Add(Message message);
  void Close() { batch_queue_.Close(); }

  // Waits for Close and the last result, and unloads the model. Only one thread may call Join, but
  // it may do so more than once.
  void Join();

 private:
  struct RunOutputs {
    std::vector<Merger::Tensors> outputs;  // One entry for each job.
    std::vector<Note> notes;
  };
  using Outcome = absl::StatusOr<RunOutputs>;

  // The results of one batch, accumulated over its first run and any retries.
  struct BatchResults {
    std::vector<Message> results;
    int64_t runs = 0;
    // The jobs that were not abandoned, and the sum of their waits.
    int64_t requests = 0;
    Clock::duration waited{};
    Clock::duration merging{};
    Clock::duration splitting{};
    bool any_succeeded = false;
    bool replica_failed = false;
  };

  void RunWorker();
  Outcome RunMerged(absl::Span<const Job> jobs, BatchResults& batch);
  void RecordOrBisect(absl::Span<const Job> jobs, Outcome outcome, BatchResults& batch);
  void Record(absl::Span<const Job> jobs, Outcome outcome, BatchResults& batch) const;
  ReplicaReport Count(int64_t jobs, const BatchResults& batch, Clock::duration time);

  const std::string stage_;
  const std::unique_ptr<ModelProxy> model_;
  const Merger merger_;
  const Sinks sinks_;
  BatchQueue batch_queue_;

  std::mutex mutex_;
  int64_t added_ = 0;
  ReplicaReport report_;
  int workers_left_;
  std::vector<std::thread> workers_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_REPLICA_H_
