#include <algorithm>
#include <cstdint>
#include <vector>

#include "flow/graph/passes/passes.h"

namespace larder::graph {
namespace {

// Rounding a layer's input and scaling its result cost more than a smaller layer gains. This also
// spares a model's last layer and its gates, whose errors no later sum averages out.
bool IsLargeLayer(const Dims& weights) {
  constexpr int64_t kShortestSide = 128;
  constexpr int64_t kFewestWeights = 1 << 16;
  const int64_t depth = weights[0].constant().value_or(0);
  const int64_t columns = weights[1].constant().value_or(0);
  return std::min(depth, columns) >= kShortestSide && depth * columns >= kFewestWeights;
}

// For each node, whether it holds a float input's values that no layer has weighed yet. Raw
// features, such as a timestamp beside a rate, differ in size far more than a few bits can hold.
std::vector<bool> FindRawFeatures(const Graph& graph) {
  std::vector<bool> is_raw;
  for (const Node& node : graph.nodes) {
    absl::Span<const NodeId> passed;
    if (node.IsView() || node.Is<ConcatOp, MapSpec, NormalizeSpec>()) passed = node.inputs;
    if (node.Is<GatherSpec>()) passed = absl::MakeConstSpan(node.inputs).first(1);
    if (const auto* dense = node.As<DenseSpec>())
      passed = absl::MakeConstSpan(node.inputs).subspan(1, dense->input_count() - 1);
    const auto has_raw = [&](NodeId input) { return is_raw[input]; };
    is_raw.push_back(node.type != DType::kBool &&
                     (node.Is<InputOp>() || std::ranges::any_of(passed, has_raw)));
  }
  return is_raw;
}

// For each node, whether an id of a lookup depends on it. A small error would choose another row.
std::vector<bool> FindSourcesOfIds(const Graph& graph) {
  std::vector<bool> decides_ids(graph.nodes.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    if (node.Is<LookupOp>()) decides_ids[node.inputs[1]] = true;
    if (!decides_ids[id]) continue;
    for (const NodeId input : node.inputs) decides_ids[input] = true;
  }
  return decides_ids;
}

}  // namespace

Graph LowerPrecision(Graph graph, Precision precision) {
  if (precision == Precision::kFloat32) return graph;
  const std::vector<bool> is_raw = FindRawFeatures(graph);
  const std::vector<bool> decides_ids = FindSourcesOfIds(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph.nodes[id];
    if (!node.Is<DenseSpec>() || is_raw[node.inputs[0]] || decides_ids[id]) continue;
    auto& dense = std::get<DenseSpec>(std::get<KernelOp>(node.op).spec);
    if (IsLargeLayer(graph.nodes[node.inputs[dense.input_count()]].shape))
      dense.precision = precision;
  }
  return graph;
}

}  // namespace larder::graph
