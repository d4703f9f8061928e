// Running as a lesser processor would.

#ifndef LARDER_DEVICE_CPU_COMPUTE_INSTRUCTION_SET_H_
#define LARDER_DEVICE_CPU_COMPUTE_INSTRUCTION_SET_H_

#include "absl/status/status.h"

namespace larder {

// Keeps the whole process's CPU kernels from using AVX-512. Call it before any of them has run, and
// before other threads start; FailedPrecondition if oneDNN has already chosen.
absl::Status DisableAvx512();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_INSTRUCTION_SET_H_
