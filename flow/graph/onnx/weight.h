// A handle to one of a model's initializers or constants. A large weight's data stays in the
// model's files until a caller reads it.

#ifndef LARDER_FLOW_GRAPH_ONNX_WEIGHT_H_
#define LARDER_FLOW_GRAPH_ONNX_WEIGHT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "base/file.h"
#include "device/tensor.h"

namespace larder::graph {

struct QuantizedRows;

// Row-major, little-endian elements of a fixed size. Thread-safe.
struct Weight {
  // Copies `size` bytes to `out`. Fails as File::ReadAt does, or with FailedPrecondition for a
  // placeholder.
  absl::Status Read(void* out) const;

  DType type = DType::kFloat32;
  Shape shape;
  size_t size = 0;
  // The data lies in `file` at `offset` or, if there is no file, in `bytes`. A placeholder, whose
  // rows are in a store, has neither.
  std::shared_ptr<const File> file;
  int64_t offset = 0;
  std::shared_ptr<const std::string> bytes;
  // Set instead for a quantised table. The type, shape and size are then those of its decoded
  // values.
  std::shared_ptr<const QuantizedRows> quantized;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_WEIGHT_H_
