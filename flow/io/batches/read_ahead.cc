#include "flow/io/batches/read_ahead.h"

#include <utility>

namespace larder {

ReadAhead::ReadAhead(BatchSource& source, std::function<void(const Batch&)> announce)
    : thread_([this, &source, announce = std::move(announce)] { Read(source, announce); }) {}

ReadAhead::~ReadAhead() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

absl::StatusOr<std::optional<Batch>> ReadAhead::Next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty(); });
  absl::StatusOr<std::optional<Batch>> next = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return next;
}

void ReadAhead::Read(BatchSource& source, const std::function<void(const Batch&)>& announce) {
  for (bool first = true, more = true; more; first = false) {
    absl::StatusOr<std::optional<Batch>> next = source.Next();
    const std::optional<Batch>* const batch = next.ok() ? &*next : nullptr;
    more = batch != nullptr && batch->has_value();

    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ready_.size() < kBatchesAhead || stopping_; });
    if (stopping_) return;
    lock.unlock();
    if (batch != nullptr && batch->has_value() && !first) announce(**batch);
    lock.lock();
    ready_.push_back(std::move(next));
    changed_.notify_all();
  }
}

}  // namespace larder
