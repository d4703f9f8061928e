// Taking batches apart into rows, each one string of bytes, and putting rows together again.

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
#include "flow/signature.h"

namespace larder {

class RowCodec {
 public:
  explicit RowCodec(const Signature& signature);

  // Appends the batch's rows. InvalidArgument if its inputs do not divide into them.
  absl::Status Split(const Batch& batch, std::vector<std::string>& rows);

  // Equal for rows that can share a batch.
  std::string_view ShapeOf(std::string_view row) const { return row.substr(0, shape_bytes_); }

  // Takes at least one row, all of one shape.
  absl::StatusOr<Batch> Join(absl::Span<const std::string> rows) const;

 private:
  // For each row and for the end, the position along the input's first axis.
  absl::StatusOr<std::vector<int64_t>> BoundsOf(const Batch& batch, size_t input) const;

  std::vector<TensorSpec> specs_;
  RowLayout layout_;
  size_t shape_bytes_ = 0;
  std::vector<Tensor> shared_;  // By input, those that are the same for every row.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_ROW_CODEC_H_
