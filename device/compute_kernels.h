// The kernels that run a model's dense part.

#ifndef LARDER_DEVICE_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_COMPUTE_KERNELS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// A primitive that is ready to run. Thread-safe. It is destroyed after its launches have ended and
// before its device.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Queues the work on a stream of the kernel's context and reports failure through it. The views
  // hold device addresses, pass CheckKernelOperands, and are themselves read before the call
  // returns. Equal operands of equal strides give equal bits, whatever else is running. What a
  // kernel keeps for each shape is bounded.
  virtual void Launch(Stream& stream, absl::Span<const TensorView> inputs,
                      const TensorView& output) const = 0;
};

// Thread-safe.
class ComputeKernels {
 public:
  virtual ~ComputeKernels() = default;

  // Whether Prepare takes the well-formed `spec`. The CPU takes all.
  virtual bool Supports(const KernelSpec& spec) const = 0;

  // `constants` are the operands that the spec calls so: device memory that has been written, and
  // that is not needed once the call returns. Fails as CheckKernelSpec does, with Unimplemented or
  // with ResourceExhausted.
  virtual absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const KernelSpec& spec, absl::Span<const TensorView> constants) = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_COMPUTE_KERNELS_H_
