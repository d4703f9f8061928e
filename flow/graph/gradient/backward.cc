#include "flow/graph/gradient/backward.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/gradient/rules.h"

namespace larder::graph {
namespace {

bool IsDifferentiable(const Node& node) {
  return IsFloatingPoint(node.type) && !IsStepFunction(node);
}

// For each node up to `root`, whether a gradient can flow from it to a wanted node.
std::vector<bool> LeadsToWanted(const Graph& graph, NodeId root, const std::set<NodeId>& wanted) {
  std::vector<bool> leads;
  for (NodeId id = 0; id <= root; ++id) {
    const Node& node = graph.nodes[id];
    const auto input_leads = [&](NodeId input) { return leads[input]; };
    leads.push_back(wanted.contains(id) ||
                    (IsDifferentiable(node) && std::ranges::any_of(node.inputs, input_leads)));
  }
  return leads;
}

// The error for a `wanted` node that no gradient reached. It names the first node that depends on
// `wanted` and has no gradient.
absl::Status Unreached(const Graph& graph, NodeId root, NodeId wanted) {
  const std::vector<bool> leads = LeadsToWanted(graph, root, {wanted});
  NodeId blocker = wanted;
  const auto input_leads = [&](NodeId input) { return leads[input]; };
  while (blocker < root &&
         (leads[blocker] || std::ranges::none_of(graph.nodes[blocker].inputs, input_leads))) {
    ++blocker;
  }
  const Node& node = graph.nodes[wanted];
  const std::string& name =
      node.Is<InputOp>() ? node.As<InputOp>()->name : node.As<WeightOp>()->name;
  return absl::UnimplementedError(absl::StrCat(graph.nodes[blocker].origin,
                                               " has no gradient, so '", name,
                                               "' cannot be trained; leave it out of the trainable "
                                               "weights"));
}

std::optional<Value> InputGradient(Value y, Value g, int input) {
  const Node& node = y.node();
  if (node.Is<LookupOp>()) return IdWeightsGradient(y, g);
  if (node.Is<MapSpec>()) return MapGradient(y, g, input);
  return node.Is<KernelOp>() ? KernelGradient(y, g, input) : LayoutGradient(y, g, input);
}

}  // namespace

absl::StatusOr<Gradients> Backpropagate(Value root, Value seed, const std::set<NodeId>& wanted) {
  Builder& builder = root.builder();
  const std::vector<bool> leads = LeadsToWanted(builder.graph(), root.id(), wanted);
  std::vector<std::optional<Value>> sums(leads.size());
  sums.back() = seed;
  Gradients gradients;
  std::set<NodeId> unreached = wanted;
  for (NodeId id = root.id(); id >= 0; --id) {
    if (!leads[id] || !sums[id].has_value()) continue;
    const Value y(builder, id);
    if (unreached.erase(id) > 0) gradients.dense.emplace(id, *sums[id]);
    builder.set_origin(absl::StrCat("the gradient of ", y.node().origin));
    for (int i = 0; i < std::ssize(y.node().inputs); ++i) {
      const Value x = y.input(i);
      if (!leads[x.id()]) continue;
      if (y.node().Is<LookupOp>() && i == 0) {
        gradients.rows.push_back(TableGradient(y, *sums[id]));
        unreached.erase(x.id());
      } else if (const std::optional<Value> share = InputGradient(y, *sums[id], i)) {
        // Sizes that are equal at run time may have different formulas.
        const Value fitted = share->shape() == x.shape() ? *share : Reshape(*share, x.shape());
        std::optional<Value>& sum = sums[x.id()];
        sum = sum.has_value() ? *sum + fitted : fitted;
      }
    }
    LARDER_RETURN_IF_ERROR(builder.status());
  }
  if (!unreached.empty()) return Unreached(builder.graph(), root.id(), *unreached.begin());
  return gradients;
}

}  // namespace larder::graph
