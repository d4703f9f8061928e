// An ONNX model as the compiler sees it: names resolved, local functions inlined, Constant nodes
// turned into weights, and only what the outputs need, in an order in which it can run.

#ifndef LARDER_FLOW_GRAPH_ONNX_ONNX_MODEL_H_
#define LARDER_FLOW_GRAPH_ONNX_ONNX_MODEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/file.h"
#include "flow/graph/onnx/weight.h"
#include "flow/signature.h"

namespace larder::graph {

// Unique over the model and all its subgraphs.
using ValueId = int;
// An optional input or output that is left out.
inline constexpr ValueId kAbsent = -1;

struct OnnxGraph;

// A tensor attribute: the weight that holds it.
struct WeightAttribute {
  ValueId value = kAbsent;
};

// A kind of attribute that no native operator takes: its AttributeProto, serialised.
struct OtherAttribute {
  std::string proto;
};

using Attribute = std::variant<OtherAttribute, int64_t, float, std::string, std::vector<int64_t>,
                               WeightAttribute, std::shared_ptr<OnnxGraph>>;

struct OnnxNode {
  // "Gemm node 'top.0'".
  std::string Label() const;

  // Calls `visit` for every value that the node or its subgraphs read.
  void ForEachUse(const std::function<void(ValueId)>& visit) const;

  // With the domain and a dot before it, unless the domain is ONNX's own.
  std::string op;
  // The node's own name, or else that of its first output.
  std::string name;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct OnnxGraph {
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<OnnxNode> nodes;
  // Of a subgraph's inputs and outputs, as the file declares them: TypeProtos, serialised.
  std::vector<std::string> input_types;
  std::vector<std::string> output_types;
};

// A weight of strings, or of an element type that Larder lacks.
struct OtherWeight {
  int element_type = 0;  // As ONNX numbers them.
  Shape shape;
  // Its TensorProto, serialised. The raw data is in `bytes` instead, if there is that.
  std::string proto;
  std::optional<Weight> bytes;
};

// An input that has an initializer for its default. The graph reads `value` as a weight.
struct OptionalInput {
  TensorSpec spec;
  ValueId value = kAbsent;
};

struct OnnxModel {
  // Of ONNX's own domain.
  int64_t opset = 0;
  std::map<std::string, int64_t> other_opsets;
  OnnxGraph graph;
  // For each of the graph's inputs. An axis without a size has a name. An input of any rank has no
  // axes, and must be given some before the model is compiled.
  std::vector<TensorSpec> inputs;
  std::vector<OptionalInput> optional_inputs;
  // For each of its outputs, what the file declares, if that is complete. Nothing checks it.
  std::vector<std::optional<TensorSpec>> declared_outputs;
  // By ValueId. Each is unique: a name that the file repeats gets a suffix.
  std::vector<std::string> names;
  // Those in use, by name.
  std::map<std::string, Weight, std::less<>> weights;
  std::map<std::string, OtherWeight, std::less<>> other_weights;
  // The model's own file, then those of its external data.
  std::vector<std::shared_ptr<const File>> files;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_ONNX_MODEL_H_
