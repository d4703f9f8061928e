// The CPU kernel for RecurrentSpec, one direction of a GRU, an LSTM or a plain recurrent layer. It
// packs the weights once, when the kernel is made.

#ifndef LARDER_DEVICE_CPU_COMPUTE_RECURRENT_RECURRENT_H_
#define LARDER_DEVICE_CPU_COMPUTE_RECURRENT_RECURRENT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// `constants` must pass CheckKernelConstants. ResourceExhausted if there is no memory for their
// packed copy.
absl::StatusOr<std::unique_ptr<Kernel>> MakeRecurrentKernel(const RecurrentSpec& spec,
                                                            absl::Span<const TensorView> constants,
                                                            ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_RECURRENT_RECURRENT_H_
