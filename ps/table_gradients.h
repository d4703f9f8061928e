// TableGradients holds the gradients that one lookup of a table contributes to an optimizer step.
// It is a plain value that does not own its spans, and may be read from any thread.
// Embeddings::ApplyGradients validates it.

#ifndef LARDER_PS_TABLE_GRADIENTS_H_
#define LARDER_PS_TABLE_GRADIENTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/types/span.h"

namespace larder::ps {

// The i-th id's gradient is `factors[i]` times the row of the table's width that starts at
// `values[sources[i] * stride]`. Everything lies in host memory.
struct TableGradients {
  // The table's index in the Embeddings.
  size_t table = 0;
  // An id may occur more than once.
  absl::Span<const int64_t> ids;
  // An id whose gradients are ignored.
  std::optional<int64_t> padding_id;
  absl::Span<const float> values;
  // Floats from one row to the next. 0 stands for the table's width.
  int64_t stride = 0;
  // For each id, the row of `values` that it takes, such as the number of its bag. If empty, the
  // i-th id takes the i-th row.
  absl::Span<const int64_t> sources;
  // A factor for each id. If empty, every factor is 1.
  absl::Span<const float> factors;
  // Promises that the ids are distinct, and that only `ids` and `values` are set. If these are a
  // table's only gradients, the step then saves a pass over them.
  bool is_summed = false;
};

// Takes the L2 norm of all of a step's gradients, once they are summed by id, and returns a factor
// for them. This is how gradients are clipped. It must not use the tables.
using GradientScale = std::function<float(double norm)>;

}  // namespace larder::ps

#endif  // LARDER_PS_TABLE_GRADIENTS_H_
