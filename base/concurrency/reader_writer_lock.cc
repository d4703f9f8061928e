#include "base/concurrency/reader_writer_lock.h"

#include <algorithm>
#include <atomic>

namespace larder {
namespace {

// Unlike std::thread::id, this number is never given to a later thread.
uint64_t ThreadNumber() {
  static std::atomic<uint64_t> last = 0;
  thread_local const uint64_t number = ++last;
  return number;
}

}  // namespace

ReaderWriterLock::Guard ReaderWriterLock::LockShared() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !has_writer_ || ThisThreadIsReading(); });
  return {this, readers_.emplace_back(ThreadNumber())};
}

ReaderWriterLock::Guard ReaderWriterLock::LockExclusive() {
  std::unique_lock lock(mutex_);
  if (ThisThreadIsReading()) return {};
  changed_.wait(lock, [this] { return !has_writer_; });
  has_writer_ = true;
  changed_.wait(lock, [this] { return readers_.empty(); });
  return {this, kWriter};
}

void ReaderWriterLock::Release(uint64_t holder) {
  const std::scoped_lock lock(mutex_);
  if (holder == kWriter) {
    has_writer_ = false;
  } else {
    readers_.erase(std::ranges::find(readers_, holder));
  }
  if (readers_.empty()) changed_.notify_all();
}

bool ReaderWriterLock::ThisThreadIsReading() const {
  return std::ranges::find(readers_, ThreadNumber()) != readers_.end();
}

}  // namespace larder
