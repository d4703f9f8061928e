// Compares Larder's outputs with a reference's outputs, to the tolerance that Larder promises.

#ifndef LARDER_FLOW_REFERENCE_TOLERANCE_H_
#define LARDER_FLOW_REFERENCE_TOLERANCE_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

// Checks that types and shapes match, that |actual - expected| <= 1e-5 + 1e-4 |expected| for
// floats, and that all other elements are equal. Otherwise returns an Internal error that names the
// first mismatch.
absl::Status CheckWithinTolerance(absl::Span<const Tensor> actual,
                                  absl::Span<const Tensor> expected);

}  // namespace larder

#endif  // LARDER_FLOW_REFERENCE_TOLERANCE_H_
