// Converts kernel specs (see device/kernel_spec.h) to and from the Kernel message in which a
// program stores them.

#ifndef LARDER_FLOW_PROGRAM_KERNEL_CODEC_H_
#define LARDER_FLOW_PROGRAM_KERNEL_CODEC_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "device/dtype.h"
#include "device/kernel_spec.h"
#include "flow/program/program.pb.h"

namespace larder::program {

Kernel EncodeKernel(const KernelSpec& spec);

// InvalidArgument unless the result passes CheckKernelSpec.
absl::StatusOr<KernelSpec> DecodeKernel(const Kernel& kernel);

// InvalidArgument unless `number` is a DType of fixed size.
absl::StatusOr<DType> DecodeType(uint32_t number);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_KERNEL_CODEC_H_
