#include "flow/graph/gradient/backward.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/gradient/rules.h"
#include "flow/graph/gradient/sibling_products.h"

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

// For each node up to `root`, whether it is computed from wanted nodes and constants alone, as a
// layer's transposed matrix is.
std::vector<bool> FindParameterNodes(const Graph& graph, NodeId root,
                                     const std::set<NodeId>& wanted) {
  std::vector<bool> found;
  for (NodeId id = 0; id <= root; ++id) {
    const Node& node = graph.nodes[id];
    const auto input_is_found = [&](NodeId input) { return found[input]; };
    found.push_back(wanted.contains(id) || node.constant ||
                    (!node.Is<LookupOp>() && !node.inputs.empty() &&
                     std::ranges::all_of(node.inputs, input_is_found)));
  }
  return found;
}

// Visits each node after all its readers. Parameter nodes come last, so that a product can wait for
// its siblings, until its left operand is reached, before it contributes to its right operand.
class BackwardPass {
 public:
  BackwardPass(Value root, Value seed, const std::set<NodeId>& wanted)
      : builder_(root.builder()),
        root_(root.id()),
        leads_(LeadsToWanted(builder_.graph(), root_, wanted)),
        is_parameter_(FindParameterNodes(builder_.graph(), root_, wanted)),
        sums_(leads_.size()),
        unreached_(wanted) {
    sums_.back() = seed;
  }

  absl::StatusOr<Gradients> Run() && {
    for (const bool parameters : {false, true}) {
      for (NodeId id = root_; id >= 0; --id) {
        if (is_parameter_[id] != parameters) continue;
        const Value y(builder_, id);
        FinishProductsOf(y);
        if (leads_[id] && sums_[id].has_value()) Visit(y, *sums_[id]);
        LARDER_RETURN_IF_ERROR(builder_.status());
      }
    }
    if (!unreached_.empty()) return Unreached(builder_.graph(), root_, *unreached_.begin());
    return std::move(gradients_);
  }

 private:
  void Visit(Value y, Value g) {
    if (unreached_.erase(y.id()) > 0) gradients_.dense.emplace(y.id(), g);
    if (CanJoinSiblings(y) && is_parameter_[y.input(1).id()] && !is_parameter_[y.input(0).id()]) {
      waiting_[WithoutReshape(y.input(0)).id()][y.input(0).shape()].push_back({y, g});
      return;
    }
    AttributeTo(y);
    for (int i = 0; i < std::ssize(y.node().inputs); ++i) {
      const Value x = y.input(i);
      if (!leads_[x.id()]) continue;
      if (y.node().Is<LookupOp>() && i == 0) {
        gradients_.rows.push_back(TableGradient(y, g));
        unreached_.erase(x.id());
      } else if (const std::optional<Value> share = InputGradient(y, g, i)) {
        Contribute(x, *share);
      }
    }
  }

  void FinishProductsOf(Value x) {
    auto waiting = waiting_.extract(x.id());
    if (waiting.empty()) return;
    for (auto& [shape, siblings] : waiting.mapped()) {
      AttributeTo(siblings.front().product);
      if (leads_[x.id()]) Contribute(x, LeftOperandGradient(siblings));
      std::erase_if(siblings, [&](const ProductAndGradient& sibling) {
        return !leads_[sibling.product.input(1).id()];
      });
      if (siblings.empty()) continue;
      const std::vector<Value> shares = RightOperandGradients(siblings);
      for (size_t i = 0; i < shares.size(); ++i)
        Contribute(siblings[i].product.input(1), shares[i]);
    }
  }

  void AttributeTo(Value y) {
    builder_.set_origin(absl::StrCat("the gradient of ", y.node().origin));
  }

  void Contribute(Value x, Value share) {
    // Sizes that are equal at run time may have different formulas.
    const Value fitted = share.shape() == x.shape() ? share : Reshape(share, x.shape());
    std::optional<Value>& sum = sums_[x.id()];
    sum = sum.has_value() ? *sum + fitted : fitted;
  }

  Builder& builder_;
  const NodeId root_;
  const std::vector<bool> leads_;
  const std::vector<bool> is_parameter_;
  std::vector<std::optional<Value>> sums_;
  std::set<NodeId> unreached_;
  // The products that wait for their left operand, by its node and the shape in which they read it.
  std::map<NodeId, std::map<Dims, std::vector<ProductAndGradient>>> waiting_;
  Gradients gradients_;
};

}  // namespace

absl::StatusOr<Gradients> Backpropagate(Value root, Value seed, const std::set<NodeId>& wanted) {
  return BackwardPass(root, seed, wanted).Run();
}

}  // namespace larder::graph
