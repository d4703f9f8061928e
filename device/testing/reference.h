// The reference implementation of every primitive, against which the contract tests check the
// kernels. It is written for simplicity, and computes in more precision than any kernel.

#ifndef LARDER_DEVICE_TESTING_REFERENCE_H_
#define LARDER_DEVICE_TESTING_REFERENCE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"
#include "device/testing/array.h"

namespace larder {

// The output's values in row-major order, or the failure that a launch must report. `operands` are
// the inputs and then the constants.
absl::StatusOr<ExactNumbers> ComputeReference(const KernelSpec& spec,
                                              const std::vector<Array>& operands,
                                              const Shape& output_shape);

}  // namespace larder

#endif  // LARDER_DEVICE_TESTING_REFERENCE_H_
