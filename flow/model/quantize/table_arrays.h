// Splits a table's records into the arrays that an ONNX file has for them, which undoes what
// graph::QuantizedRows does.

#ifndef LARDER_FLOW_MODEL_QUANTIZE_TABLE_ARRAYS_H_
#define LARDER_FLOW_MODEL_QUANTIZE_TABLE_ARRAYS_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "flow/graph/onnx/model_writer.h"
#include "ps/store/row_store.h"

namespace larder {

struct TableArrays {
  onnx::TensorProto* values = nullptr;
  // Only for quantised rows, which must have one scale and one zero point.
  onnx::TensorProto* scales = nullptr;
  onnx::TensorProto* zero_points = nullptr;
};

// Scans `table` once, in bounded memory. The scales and zero points wait in temporary files in
// `folder` while the values are written. `count_rows` is told the size of each finished block, and
// may end the work with an error.
absl::Status WriteTableArrays(ps::RowStore& table, const TableArrays& arrays,
                              const std::string& folder,
                              absl::FunctionRef<absl::Status(int64_t)> count_rows,
                              graph::ModelWriter& writer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_QUANTIZE_TABLE_ARRAYS_H_
