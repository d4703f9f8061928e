// Checks kernel specs and their operands against the rules of kernel_spec.h. Backends use the
// checks, and so does code that loads a program which may be malformed.

#ifndef LARDER_DEVICE_KERNEL_CHECK_H_
#define LARDER_DEVICE_KERNEL_CHECK_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// A map has at most this many inputs and steps together.
inline constexpr int kMaxMapRegisters = 64;

// InvalidArgument, naming the operation and type, if `spec` is ill-formed: an unknown operation, a
// register used before it is set, or a type that an operation does not take.
absl::Status CheckKernelSpec(const KernelSpec& spec);

// InvalidArgument if `constants` are not what the well-formed `spec` calls for.
absl::Status CheckKernelConstants(const KernelSpec& spec, absl::Span<const TensorView> constants);

// InvalidArgument if the number, types, shapes or strides of the operands do not suit the
// well-formed `spec`. Looks at no element, and allocates nothing unless it fails.
absl::Status CheckKernelOperands(const KernelSpec& spec, absl::Span<const TensorView> constants,
                                 absl::Span<const TensorView> inputs, const TensorView& output);

}  // namespace larder

#endif  // LARDER_DEVICE_KERNEL_CHECK_H_
