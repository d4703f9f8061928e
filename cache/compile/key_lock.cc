#include "cache/compile/key_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/file_faults.h"

namespace larder::compile_cache_internal {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kLongestPause{16};

bool PathLeadsTo(const std::string& path, const FileDescriptor& fd) {
  struct stat named{};
  struct stat opened{};
  return lstat(path.c_str(), &named) == 0 && fstat(fd.get(), &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

}  // namespace

// Polls, because only a signal can end a blocking flock and a library may not use signals.
absl::StatusOr<KeyLock> KeyLock::Acquire(std::string path, mode_t mode, milliseconds max_wait) {
  const steady_clock::time_point start = steady_clock::now();
  for (milliseconds pause{1};; pause = std::min(2 * pause, kLongestPause)) {
    if (FileFaultInjected(FileOperation::kOpen, path)) return FileErrorFromErrno(path, "create");
    FileDescriptor fd(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode));
    if (fd.get() < 0) return FileErrorFromErrno(path, "create");
    if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0) {
      if (PathLeadsTo(path, fd)) return KeyLock(std::move(path), std::move(fd));
    } else if (errno != EWOULDBLOCK) {
      return FileErrorFromErrno(path, "lock");
    }
    if (std::chrono::duration_cast<milliseconds>(steady_clock::now() - start) >= max_wait) {
      return absl::DeadlineExceededError(
          absl::StrCat(path, ": still held by another compile after ", max_wait.count(), " ms"));
    }
    std::this_thread::sleep_for(pause);
  }
}

KeyLock::~KeyLock() {
  if (fd_.get() >= 0) unlink(path_.c_str());
}

}  // namespace larder::compile_cache_internal
