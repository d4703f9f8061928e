#ifndef LARDER_CACHE_COMPILE_KEY_LOCK_H_
#define LARDER_CACHE_COMPILE_KEY_LOCK_H_

#include <sys/types.h>

#include <chrono>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::compile_cache_internal {

// Excludes other threads and processes for as long as it lives, through flock(2), which the kernel
// releases when a holder dies. The holder removes the file before unlocking it, so a locked file
// counts only if the path still leads to it.
class KeyLock {
 public:
  // Tries at least once. DeadlineExceeded if another still holds it after `max_wait`.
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
