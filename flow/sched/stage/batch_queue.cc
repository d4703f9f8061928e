#include "flow/sched/stage/batch_queue.h"

#include <utility>

namespace larder::sched {

bool BatchQueue::HasRoom() const {
  const std::scoped_lock lock(mutex_);
  return !IsFull();
}

void BatchQueue::Add(Job job) {
  std::unique_lock lock(mutex_);
  weight_ += WeightOf(job);
  waiting_.push_back({std::move(job), Clock::now() + settings_.max_delay});
  const bool should_notify = IsFull() || (running_ == 0 && waiting_.size() == 1);
  lock.unlock();
  if (should_notify) changed_.NotifyOne();
}

void BatchQueue::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.NotifyAll();
}

std::vector<Job> BatchQueue::Take() {
  std::unique_lock lock(mutex_);
  while (!closed_ && !IsFull()) {
    const Deadline due = waiting_.empty() || running_ > 0 ? kNoDeadline : waiting_.front().due;
    if (due <= Clock::now()) break;
    changed_.Wait(lock, due);
  }
  if (waiting_.empty()) return {};
  ++running_;
  std::vector<Job> batch = TakeBatch();
  if (IsFull()) changed_.NotifyOne();
  return batch;
}

std::vector<Job> BatchQueue::TakeBatch() {
  std::vector<Job> batch;
  // Merging copies the requests, and gains nothing once they are this large.
  constexpr size_t kMaxMergedBytes = 16 << 20;
  int64_t weight = 0;
  size_t bytes = 0;
  for (auto next = waiting_.begin(); next != waiting_.end() && weight < settings_.max_rows;) {
    size_t own_bytes = 0;
    for (const Tensor& tensor : next->job.message.tensors) own_bytes += tensor.byte_size();
    // A job that must run alone counts as a whole batch, so it is taken only as a batch's first
    // job.
    if (!batch.empty() &&
        (weight + WeightOf(next->job) > settings_.max_rows || bytes + own_bytes > kMaxMergedBytes ||
         !merger_.Match(batch.front().message.tensors, next->job.message.tensors))) {
      ++next;
      continue;
    }
    weight += WeightOf(next->job);
    bytes += own_bytes;
    batch.push_back(std::move(next->job));
    next = waiting_.erase(next);
  }
  weight_ -= weight;
  return batch;
}

void BatchQueue::EndRun() {
  std::unique_lock lock(mutex_);
  const bool should_notify = --running_ == 0 && !waiting_.empty();
  lock.unlock();
  if (should_notify) changed_.NotifyOne();
}

}  // namespace larder::sched
