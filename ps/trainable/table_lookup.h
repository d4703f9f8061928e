// Describes one lookup in a trainable table, and computes the lookup's gradients as PyTorch's
// Embedding and EmbeddingBag define them. Nothing here owns the spans that it is given. All
// functions are thread-safe.

#ifndef LARDER_PS_TRAINABLE_TABLE_LOOKUP_H_
#define LARDER_PS_TRAINABLE_TABLE_LOOKUP_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/embedding_table.h"
#include "ps/internal/update/gradient_sums.h"

namespace larder::ps {

struct TableLookup {
  size_t result_rows() const { return pools ? bags.starts.size() : bags.ids.size(); }

  size_t table = 0;
  // If false, the result has a row for each id. Of `bags`, only the ids and the padding id then
  // count, and the padding id gives its row but takes no gradient.
  bool pools = false;
  Bags bags;
};

// OutOfRange, with the table's name, the id and its position, for an id outside a dense table.
absl::Status CheckIdsInRange(const TableSchema& table, absl::Span<const int64_t> ids);

// The gradient of a lookup's result.
struct ResultGradient {
  TableLookup lookup;
  absl::Span<const float> values;
  // Floats from one row of `values` to the next. It is at least the table's width.
  int64_t stride = 0;
  // The row that each id had at the time of the lookup. Only max pooling and WeightGradients need
  // these rows.
  absl::Span<const float> rows;
};

// Adds each id's share of `gradient` to `sums`. A maximum's gradient goes to the first row that has
// that maximum. InvalidArgument, with nothing added, if the spans do not fit each other.
absl::Status AddRowGradients(const ResultGradient& gradient, GradientSums& sums);

// Writes the gradient of each id's weight in a weighted sum. InvalidArgument as above.
absl::Status WeightGradients(const ResultGradient& gradient, int64_t width, absl::Span<float> out);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_TABLE_LOOKUP_H_
