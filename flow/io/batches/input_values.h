// Converts an array of typed values to the type of a model's input, without changing a value
// silently. docs/reference/columns.md lists the conversions. The function is thread-safe.

#ifndef LARDER_FLOW_IO_BATCHES_INPUT_VALUES_H_
#define LARDER_FLOW_IO_BATCHES_INPUT_VALUES_H_

#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/io/formats/number.h"
#include "flow/signature.h"

namespace larder {

// Converts as ConvertWithoutLoss does, with two differences: uint64 ids of keyed tables keep their
// bits, and it is InvalidArgument if rounding to float32 would turn an id into another id. The
// result shares the elements of `values` unless their bits change.
absl::StatusOr<Tensor> ConvertForInput(const Tensor& values, const TensorSpec& input,
                                       RowOfElement row_of);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_INPUT_VALUES_H_
