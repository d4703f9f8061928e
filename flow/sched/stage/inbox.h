// The requests that wait at one replica, and when they leave as a batch.

#ifndef LARDER_FLOW_SCHED_STAGE_INBOX_H_
#define LARDER_FLOW_SCHED_STAGE_INBOX_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "flow/sched/message.h"
#include "flow/sched/queues/condition.h"
#include "flow/sched/settings.h"

namespace larder::sched {

struct Job {
  Message message;
  // Empty if it must run alone.
  std::optional<int64_t> rows;
};

// Holds about one batch, so that the rest of a backlog can still go to another replica. A batch
// leaves when it is full, or when its delay has passed and no other batch is running: until then,
// waiting for more rows costs it nothing. Thread-safe.
class Inbox {
 public:
  explicit Inbox(const Batching& settings) : settings_(settings) {}

  bool HasRoom() const;
  void Add(Job job);
  // What is waiting leaves without delay.
  void Close();

  // Waits for a batch of jobs that can be merged, which runs until EndRun. Empty if the inbox is
  // closed and has no more.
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
  mutable std::mutex mutex_;
  Condition changed_;
  std::deque<Waiting> waiting_;
  int64_t weight_ = 0;
  int running_ = 0;
  bool closed_ = false;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_INBOX_H_
