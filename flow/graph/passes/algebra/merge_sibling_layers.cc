#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// A layer this wide already uses the processor well, and gains more from absorbing the elementwise
// operations after it, which it could not do as a part of a wider layer.
constexpr int64_t kWideLayer = 64;

std::vector<bool> FeedsMap(const Graph& graph) {
  std::vector<bool> feeds(graph.nodes.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    if (!node.Is<MapSpec>() && !(node.Is<ReshapeOp>() && feeds[id])) continue;
    for (const NodeId input : node.inputs) feeds[input] = true;
  }
  return feeds;
}

// The groups of layers to merge, each under the id of its first layer.
std::map<NodeId, std::vector<NodeId>> FindSiblings(const Graph& graph) {
  const std::vector<bool> feeds_map = FeedsMap(graph);
  std::map<std::pair<NodeId, bool>, std::vector<NodeId>> by_input;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    const auto* dense = node.As<DenseSpec>();
    if (dense == nullptr || (feeds_map[id] && ProvablyAtMost(kWideLayer, node.shape[1]))) continue;
    by_input[{node.inputs[0], dense->relu}].push_back(id);
  }
  std::map<NodeId, std::vector<NodeId>> groups;
  for (const auto& [input, layers] : by_input) {
    if (layers.size() > 1) groups[layers.front()] = layers;
  }
  return groups;
}

// Returns the result of each of the layers.
std::vector<Value> MergeLayers(const Rewriter& rewriter, const std::vector<NodeId>& layers) {
  const Node& first = rewriter.old_node(layers.front());
  const Value x = rewriter.Copied(first.inputs[0]);
  std::vector<Value> weights;
  std::vector<Value> biases;
  Dims widths;
  for (const NodeId id : layers) {
    const Node& layer = rewriter.old_node(id);
    widths.push_back(layer.shape[1]);
    weights.push_back(rewriter.Copied(layer.inputs[1]));
    biases.push_back(layer.As<DenseSpec>()->has_bias ? rewriter.Copied(layer.inputs[2])
                                                     : BroadcastTo(Scalar(x, 0), {widths.back()}));
  }
  const Value bias = Concat(biases, 0);
  const DenseSpec spec{.has_bias = true, .relu = first.As<DenseSpec>()->relu};
  const Value merged = x.builder().Add(KernelOp{spec}, {x, Concat(weights, 1), bias},
                                       DType::kFloat32, {first.shape[0], bias.shape()[0]});
  return Split(merged, 1, widths);
}

}  // namespace

absl::StatusOr<Graph> MergeSiblingLayers(const Graph& graph) {
  const std::map<NodeId, std::vector<NodeId>> groups = FindSiblings(graph);
  if (groups.empty()) return graph;
  std::map<NodeId, Value> results;
  const auto rule = [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (const auto group = groups.find(id); group != groups.end()) {
      const std::vector<Value> parts = MergeLayers(rewriter, group->second);
      for (size_t i = 0; i < parts.size(); ++i) results.emplace(group->second[i], parts[i]);
    }
    const auto result = results.find(id);
    return result == results.end() ? std::nullopt : std::optional(result->second);
  };
  // The first layer of a group needs the weights of the later ones.
  return Rewriter::Apply(graph, rule, Rewriter::Order::kConstantsFirst);
}

}  // namespace larder::graph
