// ONNX files for tests, written in ONNX's text syntax:
//
//   WriteModel(folder.path(), R"(
//       score (int64[N] ids) => (float[N, 2] rows) { rows = Gather(table, ids) })",
//       {{"table", Tensor::Of<float>({2, 2}, {1, 2, 3, 4})}});
//
// Text that does not begin with a `<ir_version: ..., opset_import: [...]>` header gets opset 18.
// The model is not checked, so it may be invalid on purpose. Bad syntax aborts the test.

#ifndef LARDER_FLOW_GRAPH_TESTING_MODEL_FILE_H_
#define LARDER_FLOW_GRAPH_TESTING_MODEL_FILE_H_

#include <map>
#include <string>
#include <string_view>

#include "device/tensor.h"

namespace larder {

// Tensors that are added to the main graph as initializers with raw data, by name. String tensors
// are not supported.
using Initializers = std::map<std::string, Tensor>;

struct ModelFileOptions {
  std::string name = "model.onnx";
  // Puts the `Initializers` one after another into "<name>.data".
  bool external_data = false;
};

// The bytes of a self-contained model.
std::string SerializeModel(std::string_view text, const Initializers& initializers = {});

// Returns the model's path. Files that are already there are replaced by rename.
std::string WriteModel(const std::string& folder, std::string_view text,
                       const Initializers& initializers = {}, const ModelFileOptions& options = {});

}  // namespace larder

#endif  // LARDER_FLOW_GRAPH_TESTING_MODEL_FILE_H_
