// Writes a subset of a model's nodes, called an excerpt, as an ONNX model of its own, which the
// fallback hands to ONNX Runtime. The excerpt is written without weight values, so that the compile
// cache can store it, and the values are filled in at load.

#ifndef LARDER_FLOW_GRAPH_ONNX_EXCERPT_H_
#define LARDER_FLOW_GRAPH_ONNX_EXCERPT_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/program/value_type.h"

namespace larder::graph {

// The nodes need not come from the model, and may use ValueIds beyond the end of OnnxModel::names.
struct Excerpt {
  std::vector<const OnnxNode*> nodes;
  // A value that the nodes read but do not define must be listed here, or else be a weight.
  std::map<ValueId, fallback::ValueType> inputs;
  std::vector<ValueId> outputs;
};

// The name of a value. A value beyond the model's names gets a made-up name.
std::string NameOf(ValueId value, const OnnxModel& model);

// Whether a value is a small integer weight, such as a list of axes, which may decide the shapes of
// other values.
bool IsShapeWeight(ValueId value, const OnnxModel& model);

// A serialised ONNX model whose tensors name their weights and hold no values.
std::string WriteExcerpt(const Excerpt& excerpt, const OnnxModel& model);

// Turns the result of WriteExcerpt into a complete model, with the weights of `model`. NotFound for
// a missing weight; ResourceExhausted if the result would exceed protobuf's limit of 2 GiB.
absl::StatusOr<std::string> FillInWeights(std::string_view excerpt, const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_EXCERPT_H_
