// A sink that turns a model's outputs into Arrow record batches, which its caller takes from it.
//
// The record batches have the kept columns, and then a column for each output. An output with one
// element for each row is a column of values. For any other output, each axis after the first is a
// fixed-size list, or a large list if the signature lets its size vary. The record batches share
// the outputs' numbers and the kept columns' buffers, and may outlive the sink. Not thread-safe.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_ARROW_SINK_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_ARROW_SINK_H_

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/formats/arrow/data.h"
#include "flow/signature.h"

namespace larder {

class ArrowSink final : public BatchSink {
 public:
  // `kept` describes the columns of Batch::kept. InvalidArgument if two columns would have
  // the same name.
  static absl::StatusOr<ArrowSink> Create(std::vector<TensorSpec> outputs,
                                          std::vector<ArrowField> kept);

  const ArrowField& schema() const { return schema_; }

  // FailedPrecondition if an output does not have the batch's rows and its column's shape.
  absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) override;
  absl::Status Commit() override { return absl::OkStatus(); }

  // Returns the oldest record batch that has not been taken yet, if there is one.
  std::optional<ArrowData> Take();

 private:
  ArrowSink(std::vector<TensorSpec> specs, ArrowField schema)
      : specs_(std::move(specs)), schema_(std::move(schema)) {}

  std::vector<TensorSpec> specs_;
  ArrowField schema_;
  std::deque<ArrowData> written_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_ARROW_SINK_H_
