// A reader-writer lock that prefers writers, so that a steady stream of readers cannot starve a
// writer.
//
// Unlike std::shared_mutex, it lets a reader take the lock again, and lets another thread release a
// reader's hold. A thread that is reading is refused the exclusive lock instead of deadlocking.

#ifndef LARDER_BASE_CONCURRENCY_READER_WRITER_LOCK_H_
#define LARDER_BASE_CONCURRENCY_READER_WRITER_LOCK_H_

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

namespace larder {

// Thread-safe. The lock must outlive its guards.
class ReaderWriterLock {
 public:
  // Holds the lock until it is destroyed, on any thread. A default guard holds nothing.
  class [[nodiscard]] Guard {
   public:
    Guard() = default;
    Guard(Guard&& other) noexcept
        : lock_(std::exchange(other.lock_, nullptr)), holder_(other.holder_) {}
    Guard& operator=(Guard other) noexcept {
      std::swap(lock_, other.lock_);
      std::swap(holder_, other.holder_);
      return *this;
    }
    ~Guard() {
      if (lock_ != nullptr) lock_->Release(holder_);
    }

    // Whether the guard holds a lock.
    explicit operator bool() const { return lock_ != nullptr; }

   private:
    friend class ReaderWriterLock;

    Guard(ReaderWriterLock* lock, uint64_t holder) : lock_(lock), holder_(holder) {}

    ReaderWriterLock* lock_ = nullptr;
    uint64_t holder_ = 0;
  };

  // Waits while a writer holds the lock or waits for it, unless this thread is reading already.
  Guard LockShared();

  // Waits until no other thread holds the lock. Returns an empty guard, at once, if a shared hold
  // that this thread took has not been released.
  Guard LockExclusive();

 private:
  // Stands for the writer where a reading thread's number is expected.
  static constexpr uint64_t kWriter = 0;

  void Release(uint64_t holder);
  bool ThisThreadIsReading() const;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<uint64_t> readers_;  // The number of the thread that took each shared hold.
  bool has_writer_ = false;        // Whether a writer holds the lock or waits for readers to leave.
};

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_READER_WRITER_LOCK_H_
