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
  changed_.wait(lock, [&] { return next_is_ready_; });
  next_is_ready_ = false;
  changed_.notify_all();
  return std::move(next_);
}

void ReadAhead::Read(BatchSource& source, const std::function<void(const Batch&)>& announce) {
  for (bool first = true, more = true; more; first = false) {
    absl::StatusOr<std::optional<Batch>> next = source.Next();
    const std::optional<Batch>* const batch = next.ok() ? &*next : nullptr;
    more = batch != nullptr && batch->has_value();

    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !next_is_ready_ || stopping_; });
    if (stopping_) return;
    lock.unlock();
    if (batch != nullptr && batch->has_value() && !first) announce(**batch);
    lock.lock();
    next_ = std::move(next);
    next_is_ready_ = true;
    changed_.notify_all();
  }
}

}  // namespace larder
