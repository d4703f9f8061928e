#include "flow/graph/import/input_shapes.h"

#include <utility>

namespace larder::graph {
namespace {

// If `id` is computed element by element from an input that is a vector of varying length, returns
// that input. Otherwise returns null.
const Node* VectorInputBehind(const Graph& graph, NodeId id) {
  const Node* node = &graph.nodes[id];
  while (node->Is<ReshapeOp, MapSpec>() && !node->inputs.empty())
    node = &graph.nodes[node->inputs[0]];
  const bool is_vector = node->rank() == 1 && node->shape[0].symbol() != nullptr;
  return is_vector && node->Is<InputOp>() ? node : nullptr;
}

}  // namespace

Dims InputShapes::Of(const TensorSpec& input) const {
  Dims shape;
  for (const AxisSpec& axis : input.axes) {
    shape.push_back(axis.size.has_value() ? *axis.size : Resolve(Dim::Symbol(axis.name)));
  }
  if (separated_.contains(input.name)) shape[0] = Resolve(Dim::Symbol("len(" + input.name + ")"));
  return shape;
}

// Merge waits for a round in which no bag is separated, since requirements that were derived from
// wrongly equated lengths cannot be trusted.
bool InputShapes::Learn(const Graph& graph) { return SeparateBags(graph) || Merge(graph); }

bool InputShapes::SeparateBags(const Graph& graph) {
  bool separated = false;
  for (const Node& node : graph.nodes) {
    const auto* lookup = node.As<LookupOp>();
    const Node* offsets = lookup != nullptr && lookup->has_offsets
                              ? VectorInputBehind(graph, node.inputs[2])
                              : nullptr;
    if (offsets == nullptr) continue;
    for (const NodeId values : {node.inputs[1], node.inputs[lookup->has_weights ? 3 : 1]}) {
      const Node* input = VectorInputBehind(graph, values);
      if (input == nullptr || input == offsets || input->shape != offsets->shape) continue;
      separated |= separated_.insert(input->As<InputOp>()->name).second;
    }
  }
  return separated;
}

bool InputShapes::Merge(const Graph& graph) {
  bool merged = false;
  for (const auto& [sizes, requirement] : graph.requirements) {
    if (requirement.kind != Requirement::Kind::kNeeded) continue;
    Dim kept = Resolve(sizes.first);
    Dim replaced = Resolve(sizes.second);
    // Of two symbols, the name that sorts first stays.
    if (replaced.symbol() == nullptr || (kept.symbol() != nullptr && replaced < kept))
      std::swap(kept, replaced);
    if (kept == replaced || replaced.symbol() == nullptr) continue;
    if (kept.symbol() == nullptr && kept.constant().value_or(-1) < 0) continue;
    replacements_.emplace(*replaced.symbol(), kept);
    merged = true;
  }
  return merged;
}

Dim InputShapes::Resolve(Dim dim) const {
  while (dim.symbol() != nullptr && replacements_.contains(*dim.symbol())) {
    dim = replacements_.at(*dim.symbol());
  }
  return dim;
}

}  // namespace larder::graph
