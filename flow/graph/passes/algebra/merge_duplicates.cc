#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Duplicates have equal fingerprints, and few other nodes do.
struct Fingerprint {
  std::vector<NodeId> inputs;
  std::string_view weight;
  // The bits of a map's constants. They also tell 0 from -0, which compare equal.
  std::vector<int64_t> constants;
  Dims formulas;

  friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;
};

Fingerprint FingerprintOf(const Rewriter& rewriter, const Node& node) {
  Fingerprint print;
  for (const NodeId input : node.inputs) print.inputs.push_back(rewriter.Copied(input).id());
  if (const auto* weight = node.As<WeightOp>()) print.weight = weight->name;
  if (const auto* sizes = node.As<SizesOp>()) print.formulas = sizes->values;
  if (const auto* slice = node.As<SliceOp>()) print.formulas = slice->starts;
  if (const auto* map = node.As<MapSpec>()) {
    for (const MapStep& step : map->steps)
      print.constants.insert(print.constants.end(),
                             {std::bit_cast<int64_t>(step.real), step.integer});
  }
  print.formulas.insert(print.formulas.end(), node.shape.begin(), node.shape.end());
  return print;
}

}  // namespace

absl::StatusOr<Graph> MergeDuplicates(const Graph& graph) {
  std::map<Fingerprint, std::vector<NodeId>> seen;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (node.Is<InputOp>()) return std::nullopt;
    std::vector<NodeId>& alike = seen[FingerprintOf(rewriter, node)];
    const auto twin = std::ranges::find_if(alike, [&](NodeId other) {
      return graph.nodes[other].op == node.op && graph.nodes[other].type == node.type;
    });
    if (twin != alike.end()) return rewriter.Copied(*twin);
    alike.push_back(id);
    return std::nullopt;
  });
}

}  // namespace larder::graph
