// Splits batches into input rows, each encoded as one string of bytes, and joins such rows into
// batches again. The shuffle buffer holds its rows in this encoding.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_ROW_CODEC_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_ROW_CODEC_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/rows.h"
#include "flow/row_form.h"
#include "flow/signature.h"

namespace larder {

// Not thread-safe.
class RowCodec {
 public:
  explicit RowCodec(const Signature& signature);

  // Appends the batch's encoded rows to `rows`. InvalidArgument if the inputs' shapes or offsets do
  // not fit the batch's number of rows.
  absl::Status Split(Batch batch, std::vector<std::string>& rows);

  // Returns the encoded lengths of the row's sequences. Rows can share a batch if these are equal.
  std::string_view ShapeOf(std::string_view row) const { return row.substr(0, shape_bytes_); }

  // `rows` must not be empty, and must all have the same ShapeOf.
  absl::StatusOr<Batch> Join(absl::Span<const std::string> rows) const;

 private:
  // Returns where each row starts along the input's first axis, followed by where the last row
  // ends.
  absl::StatusOr<std::vector<int64_t>> BoundsOf(const Batch& batch, size_t input) const;

  RowForm form_;
  std::vector<TensorSpec> specs_;
  RowLayout layout_;
  size_t shape_bytes_ = 0;
  bool has_places_ = false;
  double fraction_read_ = 0;    // Of the last batch that was split.
  std::vector<Tensor> shared_;  // By position, the inputs that are the same for every row.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_ROW_CODEC_H_
