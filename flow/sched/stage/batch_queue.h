// The queue of requests that wait at one replica. It decides when the waiting requests form a
// batch, and which requests go into the batch.

#ifndef LARDER_FLOW_SCHED_STAGE_BATCH_QUEUE_H_
#define LARDER_FLOW_SCHED_STAGE_BATCH_QUEUE_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "flow/sched/message.h"
#include "flow/sched/queues/condition.h"
#include "flow/sched/settings.h"
#include "flow/sched/stage/merger.h"

namespace larder::sched {

struct Job {
  Message message;
  // The request's number of rows. Empty if the request cannot be merged and must run alone.
  std::optional<int64_t> rows;
};

// Holds only about one batch, so that the rest of a backlog can still go to another replica. A
// batch is released when it is full, or when its delay has passed and no other batch is running.
// While another batch runs, waiting for more rows adds no latency. Thread-safe.
class BatchQueue {
 public:
  // `merger` must outlive the queue.
  BatchQueue(const Batching& settings, const Merger& merger)
      : settings_(settings), merger_(merger) {}

  bool HasRoom() const;
  void Add(Job job);
  // After Close, the waiting jobs are released without delay.
  void Close();

  // Waits for a batch of jobs that can be merged. The batch counts as running until EndRun. Returns
  // no jobs once the queue is closed and empty.
  std::vector<Job> Take();
  void EndRun();

 private:
  struct Waiting {
    Job job;
    Deadline due;
  };

  int64_t WeightOf(const Job& job) const { return job.rows.value_or(settings_.max_rows); }
  bool IsFull() const { return weight_ >= settings_.max_rows; }
  std::vector<Job> TakeBatch();

  const Batching settings_;
  const Merger& merger_;
  mutable std::mutex mutex_;
  Condition changed_;
  std::deque<Waiting> waiting_;
  int64_t weight_ = 0;
  int running_ = 0;
  bool closed_ = false;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_BATCH_QUEUE_H_
