// Aligned host memory, in huge pages where it is large.

#ifndef LARDER_DEVICE_CPU_HOST_MEMORY_H_
#define LARDER_DEVICE_CPU_HOST_MEMORY_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "device/context.h"

namespace larder {

// Uninitialised memory aligned to a cache line, or ResourceExhausted. From 2 MiB up it is a mapping
// of its own, whose pages cost nothing until they are touched.
absl::StatusOr<Buffer> AllocateHostMemory(size_t size);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_HOST_MEMORY_H_
