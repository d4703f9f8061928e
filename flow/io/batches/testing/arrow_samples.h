// Helpers with which tests build Arrow tables. Failures abort the test.

#ifndef LARDER_FLOW_IO_BATCHES_TESTING_ARROW_SAMPLES_H_
#define LARDER_FLOW_IO_BATCHES_TESTING_ARROW_SAMPLES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/io/formats/arrow/builders.h"

namespace larder {

template <typename T>
TypedArray Values(absl::Span<const T> values) {
  return ArrayOfValues(Tensor::Of<T>({std::ssize(values)}, values)).value();
}

// The columns must be equally long.
TypedArray Columns(std::vector<std::pair<std::string, TypedArray>> columns);

// Returns the rows as a stream that has passed through the C interface. Its record batches are
// slices with the given numbers of rows, and then one with all the other rows.
ArrowTable TableOf(TypedArray rows, std::vector<int64_t> chunks = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TESTING_ARROW_SAMPLES_H_
