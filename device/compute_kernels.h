// The interface through which a device runs the dense part of a model. A backend prepares a Kernel
// from a KernelSpec once, and the kernel is then launched for each batch.

#ifndef LARDER_DEVICE_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_COMPUTE_KERNELS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// A primitive that is ready to run. The caller of Prepare owns the kernel, and must destroy it
// after its launches have ended and before its device. Thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Queues the work on `stream`, which belongs to the kernel's context and reports any failure. The
  // views hold device addresses and must pass CheckKernelOperands. The TensorView structs are read
  // before the call returns, but the elements may be read later. Operands with equal values and
  // strides give bit-identical results, whatever else is running, as long as the same ones have a
  // revision. Any state that a kernel caches for the operands that it has seen is bounded.
  virtual void Launch(Stream& stream, absl::Span<const TensorView> inputs,
                      const TensorView& output) const = 0;
};

// Thread-safe.
class ComputeKernels {
 public:
  virtual ~ComputeKernels() = default;

  // Whether the device has a kernel for `spec`, which must be well-formed. The CPU supports every
  // spec.
  virtual bool Supports(const KernelSpec& spec) const = 0;

  // Whether large dense layers are faster in `precision` than in float32.
  virtual bool GainsFrom(Precision /*precision*/) const { return false; }

  // `constants` are the operands that the spec describes as constant, such as a dense layer's
  // weights. They are in device memory, must have been written already, and are not needed once the
  // call returns. Fails as CheckKernelSpec does, or with Unimplemented or ResourceExhausted.
  virtual absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const KernelSpec& spec, absl::Span<const TensorView> constants) = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_COMPUTE_KERNELS_H_
