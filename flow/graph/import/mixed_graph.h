// A model of which Larder lowers a part, and ONNX Runtime runs the rest.

#ifndef LARDER_FLOW_GRAPH_IMPORT_MIXED_GRAPH_H_
#define LARDER_FLOW_GRAPH_IMPORT_MIXED_GRAPH_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/program/value_type.h"

namespace larder::graph {

// Gives the types of the outputs of what WriteExcerpt wrote. Fails as OnnxRuntime::NewSession does.
using TypeInference =
    std::function<absl::StatusOr<std::vector<fallback::ValueType>>(const std::string& excerpt)>;

struct ForeignNode {
  OnnxNode node;
  // What it and its subgraphs read from outside, but for weights.
  std::vector<ValueId> reads;
  // Why it is foreign. Empty for a node that the model does not have, which only passes values on.
  std::string reason;
  // The weights that it gathers rows from, and so needs whole.
  std::vector<ValueId> whole_tables;
};

struct MixedGraph {
  // Its InputOps are the model's inputs, and then the results of foreign nodes. It has dead nodes,
  // and no outputs.
  Graph graph;
  // Each after those whose results it needs.
  std::vector<ForeignNode> foreign;
  // What each InputOp stands for.
  std::map<NodeId, ValueId> received;
  // The values that the graph computes for foreign nodes and as the model's outputs. The others
  // come from foreign nodes or are the model's inputs.
  std::map<ValueId, NodeId> sent;
  // Of the model's inputs and outputs, and of all that foreign nodes read and write.
  std::map<ValueId, fallback::ValueType> types;
  // For each of the model's outputs, the value that it is.
  std::vector<ValueId> outputs;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_MIXED_GRAPH_H_
