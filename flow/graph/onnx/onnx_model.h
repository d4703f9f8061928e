// An ONNX model in the form that the compiler reads. Names are resolved to ids, local functions are
// inlined, and Constant nodes have become weights. Only the nodes that the outputs need remain, in
// an order in which they can run.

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

// Identifies a value. Ids are unique over the model and all its subgraphs.
using ValueId = int;
// An optional input or output that is left out.
inline constexpr ValueId kAbsent = -1;

struct OnnxGraph;

// A tensor attribute, which is stored as the weight `value`.
struct WeightAttribute {
  ValueId value = kAbsent;
};

// An attribute of a type that no native operator takes, as a serialised AttributeProto.
struct OtherAttribute {
  std::string proto;
};

using Attribute = std::variant<OtherAttribute, int64_t, float, std::string, std::vector<int64_t>,
                               WeightAttribute, std::shared_ptr<OnnxGraph>>;

struct OnnxNode {
  // Describes the node for messages, as in "Gemm node 'top.0'".
  std::string Label() const;

  // Calls `visit` for every value that the node or its subgraphs read.
  void ForEachUse(const std::function<void(ValueId)>& visit) const;

  // The operator, prefixed with its domain and a dot unless the domain is ONNX's own.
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
  // The declared types of a subgraph's inputs and outputs, as serialised TypeProtos.
  std::vector<std::string> input_types;
  std::vector<std::string> output_types;
};

// A weight of strings, or of an element type that Larder lacks.
struct OtherWeight {
  static constexpr int kUint4 = 21;
  static constexpr int kInt4 = 22;

  // If so, `bytes` is set, and has the right length.
  bool has_nibbles() const { return element_type == kUint4 || element_type == kInt4; }

  int element_type = 0;  // As ONNX numbers them.
  Shape shape;
  // The serialised TensorProto. If `bytes` is set, it holds the raw data instead of the proto.
  std::string proto;
  std::optional<Weight> bytes;
};

// An input that has an initializer for its default. The graph reads `value` as a weight.
struct OptionalInput {
  TensorSpec spec;
  ValueId value = kAbsent;
};

struct OnnxModel {
  // The opset version of ONNX's own domain.
  int64_t opset = 0;
  std::map<std::string, int64_t> other_opsets;
  OnnxGraph graph;
  // An entry for each of the graph's inputs. An axis without a size has a name. An input that
  // declares no rank has no axes, and must be given axes before the model is compiled.
  std::vector<TensorSpec> inputs;
  std::vector<OptionalInput> optional_inputs;
  // For each of the graph's outputs, the type and shape that the file declares, if the declaration
  // is complete. The declarations are not checked.
  std::vector<std::optional<TensorSpec>> declared_outputs;
  // The name of each value, by ValueId. Names are unique: a name that the file repeats gets a
  // suffix.
  std::vector<std::string> names;
  // The weights that the graph uses, by name.
  std::map<std::string, Weight, std::less<>> weights;
  std::map<std::string, OtherWeight, std::less<>> other_weights;
  // The model's own file, followed by its external data files.
  std::vector<std::shared_ptr<const File>> files;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_ONNX_MODEL_H_
