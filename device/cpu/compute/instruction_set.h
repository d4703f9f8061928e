// Limits the instruction set of the CPU kernels, so that they run as on a processor without
// AVX-512.

#ifndef LARDER_DEVICE_CPU_COMPUTE_INSTRUCTION_SET_H_
#define LARDER_DEVICE_CPU_COMPUTE_INSTRUCTION_SET_H_

namespace larder {

// Keeps all CPU kernels in the process from using AVX-512. Call it before any kernel has run, and
// before other threads start.
void DisableAvx512();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_INSTRUCTION_SET_H_
