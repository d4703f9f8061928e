// A library that tests preload into larder-train. The process raises the signal $SIGNAL just before
// its $SIGNAL_AT-th sync, link or rename, because those calls are what changes a folder's durable
// state. If $SIGNAL_AFTER_CHECKPOINTS is set, the count starts only once the process has completed
// that many checkpoints. The syncs themselves are skipped, since the page cache outlives a process.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

std::atomic<int> calls = 0;
std::atomic<int> checkpoints = 0;

int Setting(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? 0 : std::atoi(value);
}

// A checkpoint is complete once its folder has been renamed to checkpoint-<number>.
bool IsCheckpoint(const char* path) {
  constexpr char kPrefix[] = "/checkpoint-";
  const char* const name = std::strrchr(path, '/');
  return name != nullptr && std::strncmp(name, kPrefix, std::strlen(kPrefix)) == 0;
}

template <typename... Arguments>
int CountAndCall(long number, Arguments... arguments) {
  if (checkpoints >= Setting("SIGNAL_AFTER_CHECKPOINTS") && ++calls == Setting("SIGNAL_AT"))
    raise(Setting("SIGNAL"));
  return static_cast<int>(syscall(number, arguments...));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these replace the C library's.
extern "C" {
int fsync(int fd) { return CountAndCall(SYS_fcntl, fd, F_GETFD) < 0 ? -1 : 0; }
int fdatasync(int fd) { return fsync(fd); }
int link(const char* from, const char* to) noexcept { return CountAndCall(SYS_link, from, to); }
int rename(const char* from, const char* to) noexcept {
  const int result = CountAndCall(SYS_rename, from, to);
  if (result == 0 && IsCheckpoint(to)) ++checkpoints;
  return result;
}
}
// NOLINTEND(readability-identifier-naming)
