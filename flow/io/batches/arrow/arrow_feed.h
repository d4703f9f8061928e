// Builds the tensor for one input of a model from Arrow columns, a range of rows at a time.

#ifndef LARDER_FLOW_IO_BATCHES_ARROW_ARROW_FEED_H_
#define LARDER_FLOW_IO_BATCHES_ARROW_ARROW_FEED_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/io/batches/columns/column_binding.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/formats/arrow/data.h"
#include "flow/signature.h"

namespace larder {

// Accumulates the rows of one batch, until TakeBatch(). Rows are counted within the current record
// batch. Not thread-safe. Errors are InvalidArgument, and name the column and the stream's row.
class ArrowFeed {
 public:
  // Fails if a column's type cannot feed the input.
  static absl::StatusOr<ArrowFeed> Create(BoundInput bound, const ArrowField& schema,
                                          const HeaderIndex& header);

  const BoundInput& bound() const { return bound_; }
  const TensorSpec& spec() const { return bound_.shape.spec(); }

  // Moves to a record batch, whose first row is row `first_row` of the stream. Its columns must be
  // at least as many as the schema's, and long enough.
  absl::Status Reset(const ArrowData& record_batch, int64_t first_row);

  // Returns the first row in [begin, end) that cannot share a tensor with the rows before it,
  // because its sequence has another length. Returns `end` if there is none.
  int64_t FindRaggedRow(int64_t begin, int64_t end) const;

  // Roughly the memory that the batch would take with the rows [begin, end) added.
  int64_t BytesWith(int64_t begin, int64_t end) const;

  absl::Status AddRows(int64_t begin, int64_t end);

  // For a bag, the number of values before each row of the batch, and after the last.
  const std::vector<int64_t>& bounds() const { return bounds_; }

  // Returns the rows added since the last call. The tensor shares the column's buffer if the rows
  // come from one column of one record batch, and their values have the input's type.
  absl::StatusOr<Tensor> TakeBatch();

 private:
  struct Column {
    ArrowColumn values;
    std::string label;
    // The input's spec, with `holds_ids` describing this column's values.
    TensorSpec input;
  };

  explicit ArrowFeed(BoundInput bound) : bound_(std::move(bound)) {}

  absl::Status CheckType(const Column& column) const;
  absl::Status CheckRow(const Column& column, int64_t row) const;
  absl::Status RefuseNull(const Column& column, int64_t row) const;
  absl::Status At(const Column& column, int64_t row, const absl::Status& status) const;
  absl::StatusOr<Tensor> Convert(const Column& column, int64_t begin, int64_t end) const;
  absl::Status AddFromOneColumn(int64_t begin, int64_t end);
  absl::Status AddFromManyColumns(int64_t begin, int64_t end);

  BoundInput bound_;
  std::vector<Column> columns_;
  int64_t first_row_ = 0;

  // The batch so far, with a vector for each call to AddRows().
  std::vector<Tensor> pieces_;
  int64_t rows_ = 0;
  int64_t count_ = 0;
  std::vector<int64_t> bounds_ = {0};
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_ARROW_ARROW_FEED_H_
