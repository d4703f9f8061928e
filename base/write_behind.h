// Lets the disk work on a large file while the rest of that file is still being written.

#ifndef LARDER_BASE_WRITE_BEHIND_H_
#define LARDER_BASE_WRITE_BEHIND_H_

#include <fcntl.h>

#include <cstdint>

namespace larder {

// Call it after writing the bytes [begin, end) of a file that will be synced. Left alone, the
// kernel keeps gigabytes in memory until the sync, and the disk is idle until then. This only
// starts writes, so the sync still reports any failure. Thread-safe.
inline void WriteBehind(int fd, int64_t begin, int64_t end) {
  // A small file is quick to sync, and is often removed before it would have reached the disk.
  constexpr int64_t kSmallFileBytes = int64_t{16} << 20;
  constexpr int64_t kStepBytes = int64_t{4} << 20;
  const int64_t complete = end - end % kStepBytes;
  if (complete > begin && complete >= kSmallFileBytes)
    sync_file_range(fd, 0, complete, SYNC_FILE_RANGE_WRITE);
}

}  // namespace larder

#endif  // LARDER_BASE_WRITE_BEHIND_H_
