// How close Larder's answers are to the reference's.

#ifndef LARDER_FLOW_REFERENCE_TOLERANCE_H_
#define LARDER_FLOW_REFERENCE_TOLERANCE_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

// Checks types and shapes, that |actual - expected| <= 1e-5 + 1e-4 |expected| for floats, and that
// all else is equal. Internal, naming the first element that is not.
absl::Status CheckWithinTolerance(absl::Span<const Tensor> actual,
                                  absl::Span<const Tensor> expected);

}  // namespace larder

#endif  // LARDER_FLOW_REFERENCE_TOLERANCE_H_
