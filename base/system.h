// Reports how many cores and how much memory this process may use, taking cgroup limits into
// account. `root` is prefixed to every /proc and /sys path, so that tests can supply fake files.

#ifndef LARDER_BASE_SYSTEM_H_
#define LARDER_BASE_SYSTEM_H_

#include <cstdint>
#include <string_view>

namespace larder {

// The cores in the affinity mask, or the cgroup's CPU quota rounded up if that is less. At least 1.
int UsableCores(std::string_view root = "");

// Bytes that could be allocated now without swapping or passing a cgroup's limit.
int64_t AvailableMemory(std::string_view root = "");

// The most bytes that the process could ever hold: the machine's memory, a cgroup's limit, or the
// address space that `ulimit -v` or `-d` leaves. It does not depend on what other processes use.
int64_t MemoryLimit(std::string_view root = "");

// The most bytes that the process has had resident, mapped files included. 0 if unknown.
int64_t PeakResidentBytes();

}  // namespace larder

#endif  // LARDER_BASE_SYSTEM_H_
