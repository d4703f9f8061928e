// Writing some of a model's nodes back as an ONNX model, for another runtime.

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

// Its nodes need not be the model's own, and may use values beyond the model's names.
struct Excerpt {
  std::vector<const OnnxNode*> nodes;
  // Whatever the nodes read and do not define is a weight, unless it is here.
  std::map<ValueId, fallback::ValueType> inputs;
  std::vector<ValueId> outputs;
};

// A name for any value of an excerpt.
std::string NameOf(ValueId value, const OnnxModel& model);

// Whether a value is a weight such as a list of axes, which decides the shapes of others.
bool IsShapeWeight(ValueId value, const OnnxModel& model);

// A serialised ONNX model whose tensors name their weights and hold no values.
std::string WriteExcerpt(const Excerpt& excerpt, const OnnxModel& model);

// Makes a complete model of that. NotFound for a missing weight; ResourceExhausted past protobuf's
// 2 GiB.
absl::StatusOr<std::string> FillInWeights(std::string_view excerpt, const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_EXCERPT_H_
