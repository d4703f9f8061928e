// The imported form of a model that needs the fallback: a graph of the nodes that Larder lowers, a
// list of the foreign nodes that ONNX Runtime runs, and the values that pass between the two.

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

// Infers the output types of a model that WriteExcerpt wrote. Returns the errors of
// OnnxRuntime::NewSession.
using TypeInference =
    std::function<absl::StatusOr<std::vector<fallback::ValueType>>(const std::string& excerpt)>;

struct ForeignNode {
  OnnxNode node;
  // The outer values that the node and its subgraphs read, except weights.
  std::vector<ValueId> reads;
  // Why Larder cannot lower the node. Empty for a helper node that the import added to pass values
  // on.
  std::string reason;
  // The tables that the node gathers rows from, which ONNX Runtime therefore needs whole.
  std::vector<ValueId> whole_tables;
};

struct MixedGraph {
  // The graph's InputOps are the model's inputs, followed by the results of foreign nodes. The
  // graph has dead nodes, and no outputs.
  Graph graph;
  // Every foreign node comes after the foreign nodes whose results it needs.
  std::vector<ForeignNode> foreign;
  // The ONNX value that each InputOp stands for.
  std::map<NodeId, ValueId> received;
  // The values that the graph computes, either for foreign nodes or as the model's outputs. Any
  // other value that these need is a foreign node's result or an input of the model.
  std::map<ValueId, NodeId> sent;
  // The types of the model's inputs and outputs, and of all values that foreign nodes read and
  // write.
  std::map<ValueId, fallback::ValueType> types;
  // The value that holds each of the model's outputs.
  std::vector<ValueId> outputs;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_MIXED_GRAPH_H_
