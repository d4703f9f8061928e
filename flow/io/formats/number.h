// Loads and stores single tensor elements of any numeric type, and converts tensors between numeric
// types without silently changing a value.

#ifndef LARDER_FLOW_IO_FORMATS_NUMBER_H_
#define LARDER_FLOW_IO_FORMATS_NUMBER_H_

#include <cstdint>
#include <limits>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "device/dtype.h"
#include "device/tensor.h"

namespace larder {

// Holds every element of every numeric type exactly, 64-bit integers included.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

// `type` is not kString. Elements need no alignment.
Number LoadNumber(DType type, const void* element);

// Stores `value` in `element`, rounded to the nearest value if `type` is floating-point. Returns
// false if `value` is beyond the type's range, or if the type is integral and `value` is not whole.
bool StoreNumber(Number value, DType type, void* element);

// The magnitude from which a floating-point type no longer tells all integers apart.
Number FirstInexactInteger(DType type);

// Converts between numeric types, or fails with InvalidArgument, naming the first element that
// would change and its row, counted from `first_row`. The only rounding allowed is from float64 to
// float32. A float of at least FirstInexactInteger (2^53, or 2^24 for float32) is not converted to
// an integer, because it may have been rounded already.
absl::StatusOr<Tensor> ConvertWithoutLoss(const Tensor& tensor, DType type, int64_t first_row = 0);

// Takes the row-major position of an element, and returns the row that an error message names.
using RowOfElement = absl::FunctionRef<int64_t(int64_t)>;

// The same conversion, for a tensor whose first axis does not count the rows.
absl::StatusOr<Tensor> ConvertWithoutLoss(const Tensor& tensor, DType type, RowOfElement row_of);

// The position along the first axis of the element at this row-major position. 0 for a scalar.
int64_t RowHolding(const Tensor& tensor, int64_t element);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NUMBER_H_
