#include "flow/graph/plan/whole_graph.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/plan/foreign_axes.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

class WholeGraphBuilder {
 public:
  WholeGraphBuilder(const MixedGraph& mixed, const OnnxModel& model)
      : mixed_(mixed), model_(model) {
    for (const auto& [id, value] : mixed.received) received_[value] = &mixed.graph.nodes[id];
  }

  Graph Run() && {
    for (const ValueId input : model_.graph.inputs) {
      values_[input] = whole_.size();
      whole_.nodes.push_back(*received_.at(input));
    }
    for (const ForeignNode& foreign : mixed_.foreign) AddForeign(foreign);
    for (size_t i = 0; i < mixed_.outputs.size(); ++i)
      whole_.outputs.push_back({model_.names[model_.graph.outputs[i]], NodeOf(mixed_.outputs[i])});

    const auto resolve = [&](const Dim& dim) { return Substitute(dim, lengths_); };
    RewriteFormulas(resolve, whole_);
    for (const auto& [sizes, requirement] : mixed_.graph.requirements)
      whole_.requirements.try_emplace({resolve(sizes.first), resolve(sizes.second)}, requirement);
    return RemoveDeadNodes(std::move(whole_));
  }

 private:
  // The mixed graph's nodes are copied when they are first needed, by which time the foreign
  // results that they read are there.
  NodeId NodeOf(ValueId value) {
    const auto sent = mixed_.sent.find(value);
    if (sent == mixed_.sent.end()) return values_.at(value);
    for (auto id = static_cast<NodeId>(copies_.size()); id <= sent->second; ++id) {
      Node node = mixed_.graph.nodes[id];
      if (node.Is<InputOp>()) {
        copies_.push_back(values_.at(mixed_.received.at(id)));
        continue;
      }
      for (NodeId& input : node.inputs) input = copies_[input];
      copies_.push_back(whole_.size());
      whole_.nodes.push_back(std::move(node));
    }
    return copies_[sent->second];
  }

  void AddForeign(const ForeignNode& foreign) {
    const OnnxNode& node = foreign.node;
    std::vector<NodeId> inputs;
    std::vector<ForeignOperand> operands;
    // Values that only a subgraph reads come after the node's own inputs.
    std::vector<ValueId> reads = node.inputs;
    for (const ValueId read : foreign.reads) {
      if (std::ranges::count(node.inputs, read) == 0) reads.push_back(read);
    }
    for (int position = 0; position < std::ssize(reads); ++position) {
      if (std::ranges::count(foreign.reads, reads[position]) == 0) continue;
      inputs.push_back(NodeOf(reads[position]));
      operands.push_back({position, whole_.nodes[inputs.back()].rank()});
    }
    for (int position = 0; position < std::ssize(node.outputs); ++position) {
      const ValueId output = node.outputs[position];
      if (output == kAbsent) continue;
      Node result{.inputs = inputs,
                  .type = DType::kString,
                  .origin = absl::StrCat(node.Label(), ", which ONNX Runtime runs,")};
      if (const auto known = received_.find(output); known != received_.end()) {
        result.type = known->second->type;
        result.shape = known->second->shape;
      } else if (IsElementwise(node) && inputs.size() == 1 &&
                 IsTensorOfRank(output, operands[0].rank)) {
        // A string tensor never becomes an input of the mixed graph, so its shape has to be derived
        // here.
        result.shape = whole_.nodes[inputs[0]].shape;
      }
      result.op = DescribeForeign(node, operands, {position, result.rank()});
      LearnLengths(result);
      values_[output] = whole_.size();
      whole_.nodes.push_back(std::move(result));
    }
  }

  bool IsTensorOfRank(ValueId value, int rank) const {
    const fallback::ValueType& type = mixed_.types.at(value);
    return type.containers.empty() && type.axes.has_value() && std::ssize(*type.axes) == rank;
  }

  // ONNX Runtime's shape inference forgets every length that is a formula, even where the operator
  // preserves the length. This function recovers such lengths from the operator's inputs.
  void LearnLengths(const Node& result) {
    for (const auto& [axis, sources] : result.As<ForeignOp>()->input_axes) {
      const Dim& length = result.shape[axis];
      if (length.symbol() == nullptr || FollowFromInputs({length})) continue;
      std::set<Dim> candidates;
      for (size_t i = 0; i < sources.size(); ++i) {
        if (sources[i] == ForeignOp::kNoAxis) continue;
        candidates.insert(Substitute(whole_.nodes[result.inputs[i]].shape[sources[i]], lengths_));
      }
      candidates.erase(1);
      if (candidates.size() == 1 && !Mentions({*candidates.begin()}, {*length.symbol()}))
        lengths_.emplace(*length.symbol(), *candidates.begin());
    }
  }

  const MixedGraph& mixed_;
  const OnnxModel& model_;
  Graph whole_;
  std::map<ValueId, const Node*> received_;
  // The nodes of `whole_` for the model's inputs and the foreign results, and for the nodes of the
  // mixed graph.
  std::map<ValueId, NodeId> values_;
  std::vector<NodeId> copies_;
  // What the symbols of foreign results stand for.
  std::map<std::string, Dim> lengths_;
};

}  // namespace

Graph WholeGraphOf(const MixedGraph& mixed, const OnnxModel& model) {
  return WholeGraphBuilder(mixed, model).Run();
}

}  // namespace larder::graph
