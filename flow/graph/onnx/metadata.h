// Reads what an ONNX file says about itself, which has no bearing on how the model runs.

#ifndef LARDER_FLOW_GRAPH_ONNX_METADATA_H_
#define LARDER_FLOW_GRAPH_ONNX_METADATA_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/signature.h"

namespace larder::graph {

// A plain value. The strings are the file's bytes, which need not be UTF-8.
struct ModelMetadata {
  std::string producer_name;
  std::string domain;
  std::string description;
  std::optional<int64_t> version;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> properties;
  // The inputs and outputs that declare a shape. An axis may have neither a size nor a name.
  std::map<std::string, std::vector<AxisSpec>> declared_shapes;
};

// Reads no weights. Fails as ReadModel does. Thread-safe.
absl::StatusOr<ModelMetadata> ReadMetadata(const std::string& path);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_METADATA_H_
