#include "flow/sched/stage/inbox.h"

#include <utility>

#include "flow/sched/stage/merger.h"

namespace larder::sched {

bool Inbox::HasRoom() const {
  const std::scoped_lock lock(mutex_);
  return !IsFull();
}

void Inbox::Add(Job job) {
  std::unique_lock lock(mutex_);
  weight_ += WeightOf(job);
  waiting_.push_back({std::move(job), Clock::now() + settings_.max_delay});
  const bool is_news = IsFull() || (running_ == 0 && waiting_.size() == 1);
  lock.unlock();
  if (is_news) changed_.NotifyOne();
}

void Inbox::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.NotifyAll();
}

std::vector<Job> Inbox::Take() {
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

std::vector<Job> Inbox::TakeBatch() {
  std::vector<Job> batch;
  int64_t weight = 0;
  for (auto next = waiting_.begin(); next != waiting_.end() && weight < settings_.max_rows;) {
    // A job that must run alone weighs a whole batch, so it passes this test only as the first.
    if (!batch.empty() &&
        (weight + WeightOf(next->job) > settings_.max_rows ||
         !Merger::Match(batch.front().message.tensors, next->job.message.tensors))) {
      ++next;
      continue;
    }
    weight += WeightOf(next->job);
    batch.push_back(std::move(next->job));
    next = waiting_.erase(next);
  }
  weight_ -= weight;
  return batch;
}

void Inbox::EndRun() {
  std::unique_lock lock(mutex_);
  const bool is_news = --running_ == 0 && !waiting_.empty();
  lock.unlock();
  if (is_news) changed_.NotifyOne();
}

}  // namespace larder::sched
