// A library that tests preload into larder-ctl, to interrupt it at an exact point in its work. The
// process raises the signal $SIGNAL just before it first reads the rows of the .npy file
// $SIGNAL_FILE. Reads at offset 0 do not count, because they only inspect the file's header.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace {

std::atomic<bool> raised = false;

bool IsSignalFile(int fd) {
  struct stat opened{};
  struct stat wanted{};
  return fstat(fd, &opened) == 0 && stat(std::getenv("SIGNAL_FILE"), &wanted) == 0 &&
         opened.st_dev == wanted.st_dev && opened.st_ino == wanted.st_ino;
}

}  // namespace

// Replaces the C library's pread. The assembler name avoids a clash with the inline pread that
// <unistd.h> defines in fortified builds.
ssize_t SignalAndRead(int fd, void* buffer, size_t size, off_t offset) asm("pread");

ssize_t SignalAndRead(int fd, void* buffer, size_t size, off_t offset) {
  if (offset > 0 && IsSignalFile(fd) && !raised.exchange(true))
    raise(std::atoi(std::getenv("SIGNAL")));
  return syscall(SYS_pread64, fd, buffer, size, offset);
}
