// Allocates aligned host memory, and uses huge pages for large allocations.

#ifndef LARDER_DEVICE_CPU_HOST_MEMORY_H_
#define LARDER_DEVICE_CPU_HOST_MEMORY_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "device/context.h"

namespace larder {

// Returns uninitialised memory aligned to a cache line, or ResourceExhausted. An allocation of 2
// MiB or more gets its own mapping, which takes no physical memory until it is touched.
absl::StatusOr<Buffer> AllocateHostMemory(size_t size);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_HOST_MEMORY_H_
