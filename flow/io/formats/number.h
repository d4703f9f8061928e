// Single elements of any numeric type, and conversions that lose nothing.

#ifndef LARDER_FLOW_IO_FORMATS_NUMBER_H_
#define LARDER_FLOW_IO_FORMATS_NUMBER_H_

#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "device/dtype.h"
#include "device/tensor.h"

namespace larder {

// Holds every element of every numeric type exactly, 64-bit integers included.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

// `type` is not kString. Elements need no alignment.
Number LoadNumber(DType type, const void* element);

// A floating-point type takes the nearest value. False if `value` is beyond the type's range, or
// if the type is integral and `value` is not whole.
bool StoreNumber(Number value, DType type, void* element);

// The magnitude from which a floating-point type no longer tells all integers apart.
Number FirstInexactInteger(DType type);

// Converts between numeric types, or fails with InvalidArgument, naming the first element that
// would change and its row, counted from `first_row`. Only float64 may be rounded, to float32. A
// float so large that its type skips integers there (2^53, or 2^24 for float32) does not become an
// integer, as it may have been rounded already.
absl::StatusOr<Tensor> ConvertWithoutLoss(const Tensor& tensor, DType type, int64_t first_row = 0);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NUMBER_H_
