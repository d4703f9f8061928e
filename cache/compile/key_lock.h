// The file lock that lets only one thread or process at a time compile a given key.

#ifndef LARDER_CACHE_COMPILE_KEY_LOCK_H_
#define LARDER_CACHE_COMPILE_KEY_LOCK_H_

#include <sys/types.h>

#include <chrono>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::compile_cache_internal {

// Holds a flock(2) lock until it is destroyed. The kernel releases the lock if the holder dies. The
// holder removes the lock file before unlocking it, so Acquire must check that the path still leads
// to the file that it has locked.
class KeyLock {
 public:
  // Tries at least once. DeadlineExceeded if the lock is still taken after `max_wait`.
  static absl::StatusOr<KeyLock> Acquire(std::string path, mode_t mode,
                                         std::chrono::milliseconds max_wait);

  KeyLock(KeyLock&&) noexcept = default;
  KeyLock& operator=(KeyLock&&) = delete;
  ~KeyLock();

 private:
  KeyLock(std::string path, FileDescriptor fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  std::string path_;
  FileDescriptor fd_;
};

}  // namespace larder::compile_cache_internal

#endif  // LARDER_CACHE_COMPILE_KEY_LOCK_H_
