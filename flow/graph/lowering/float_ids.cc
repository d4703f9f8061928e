// The search runs backwards from each use of an integer, and marks the columns that the integer is
// computed from. A node's columns are the positions along its last axis. Graphs express lookups in
// many ways, such as comparisons with a vocabulary, so every use of an integer counts as a lookup.

#include "flow/graph/lowering/float_ids.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

namespace larder::graph {
namespace {

// A node with more columns than this is marked as a whole.
constexpr int64_t kMostColumns = 1 << 17;

// A result that stays inside the fallback is typed as a string, whatever it holds.
bool MayBeFloat(DType type) { return IsFloatingPoint(type) || type == DType::kString; }

bool IsInteger(DType type) { return !MayBeFloat(type) && type != DType::kBool; }

// Whether the step's result is an id only if its operands are exact. A float that goes through a
// curve, such as a logarithm, is a measurement that is put in buckets, and may be rounded as any
// measurement is.
bool NeedsExactOperands(const MapStep& step) {
  using enum MapOp;
  constexpr std::array kOps = {kCast, kNeg, kAbs, kRelu, kFloor,     kCeil, kRound, kAdd,
                               kSub,  kMul, kDiv, kMin,  kRemainder, kMax,  kSelect};
  return IsFloatingPoint(step.type) ? std::ranges::count(kOps, step.op) > 0 : IsInteger(step.type);
}

// For each input of the map, whether the input must be exact. With `for_result`, the aim is an
// exact result of the map. Without it, the aim is that the integers which the map itself compares
// or converts to floats are exact.
std::vector<bool> ExactInputsOf(const MapSpec& map, bool for_result) {
  const size_t inputs = map.input_types.size();
  std::vector<bool> exact(inputs + map.steps.size());
  exact.back() = for_result;
  for (size_t i = map.steps.size(); i-- > 0;) {
    const MapStep& step = map.steps[i];
    for (const int operand : absl::MakeConstSpan(step.operands).first(OperandCountOf(step.op))) {
      const DType type = std::cmp_less(operand, inputs) ? map.input_types[operand]
                                                        : map.steps[operand - inputs].type;
      const bool is_used_here = !for_result && IsInteger(type) && !IsInteger(step.type);
      if (is_used_here || (exact[inputs + i] && NeedsExactOperands(step))) exact[operand] = true;
    }
  }
  exact.resize(inputs);
  return exact;
}

// The number of columns, or nothing if the node's columns are not tracked separately.
std::optional<int64_t> WidthOf(const Node& node) {
  const std::optional<int64_t> width = node.rank() == 0 ? 1 : node.shape.back().constant();
  return width >= 1 && width <= kMostColumns ? width : std::nullopt;
}

class Search {
 public:
  explicit Search(const Graph& graph) : graph_(graph), columns_(graph.nodes.size()) {}

  std::vector<std::vector<bool>> Run() && {
    // A later stage of a pipeline may use integer outputs as ids.
    for (const Output& output : graph_.outputs) {
      if (IsInteger(graph_.nodes[output.node].type)) MarkAll(output.node);
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      MarkIds(graph_.nodes[id]);
      if (!columns_[id].empty()) MarkOperands(id);
    }
    std::vector<std::vector<bool>> inputs;
    for (const NodeId id : InputsOf(graph_))
      inputs.push_back(IsFloatingPoint(graph_.nodes[id].type) ? columns_[id] : std::vector<bool>());
    return inputs;
  }

 private:
  // Marks the operands that the node uses as integers, rather than merely passing them on.
  void MarkIds(const Node& node) {
    if (node.IsView() || node.Is<ConcatOp>()) return;
    const auto* map = node.As<MapSpec>();
    const auto* foreign = node.As<ForeignOp>();
    const std::vector<bool> used =
        map == nullptr ? std::vector<bool>() : ExactInputsOf(*map, /*for_result=*/false);
    for (size_t i = node.Is<GatherSpec>() ? 1 : 0; i < node.inputs.size(); ++i) {
      const bool is_id = map != nullptr ? used[i] : IsInteger(graph_.nodes[node.inputs[i]].type);
      if (is_id || (foreign != nullptr && foreign->reads_floats_as_ids)) MarkAll(node.inputs[i]);
    }
  }

  void MarkOperands(NodeId id) {
    const Node& node = graph_.nodes[id];
    const int last = node.rank() - 1;
    if (const auto* map = node.As<MapSpec>()) {
      const std::vector<bool> exact = ExactInputsOf(*map, /*for_result=*/true);
      for (size_t i = 0; i < exact.size(); ++i) {
        if (exact[i]) MarkColumns(id, node.inputs[i], 0);
      }
    } else if (const auto* concat = node.As<ConcatOp>()) {
      Dim start;
      for (const NodeId part : node.inputs) {
        MarkColumns(id, part, (-start).constant());
        if (concat->axis == last) start = start + graph_.nodes[part].shape.back();
      }
    } else if (const auto* slice = node.As<SliceOp>()) {
      MarkColumns(id, node.inputs[0], slice->starts.back().constant(), slice->steps.back());
    } else if (node.Is<ForeignOp, ReduceSpec, ScatterSpec, CumSumSpec>() && MayBeFloat(node.type)) {
      for (const NodeId input : node.inputs) MarkAll(input);
    } else if (node.IsView() || node.Is<GatherSpec>()) {
      const auto* transpose = node.As<TransposeOp>();
      const auto* gather = node.As<GatherSpec>();
      const bool keeps_columns = WidthOf(node) == WidthOf(graph_.nodes[node.inputs[0]]) &&
                                 (transpose == nullptr || transpose->order.back() == last) &&
                                 (gather == nullptr || gather->axis != last);
      MarkColumns(id, node.inputs[0], keeps_columns ? std::optional<int64_t>(0) : std::nullopt);
    }
  }

  void MarkAll(NodeId id) { columns_[id].assign(WidthOf(graph_.nodes[id]).value_or(1), true); }

  // Column c of the node `id` is column `start + c * step` of `operand`, if that has such a column.
  void MarkColumns(NodeId id, NodeId operand, std::optional<int64_t> start, int64_t step = 1) {
    const std::optional<int64_t> width = WidthOf(graph_.nodes[operand]);
    if (!start.has_value() || !width.has_value() || !WidthOf(graph_.nodes[id]).has_value())
      return MarkAll(operand);
    for (int64_t column = 0; column < std::ssize(columns_[id]); ++column) {
      if (!columns_[id][column]) continue;
      const int64_t source = *start + column * step;
      if (source < 0 || source >= *width) continue;
      columns_[operand].resize(*width);
      columns_[operand][source] = true;
    }
  }

  const Graph& graph_;
  // For each node, a mark for each column, or a single mark for all columns. Empty if no column is
  // marked.
  std::vector<std::vector<bool>> columns_;
};

}  // namespace

std::vector<std::vector<bool>> FindFloatIds(const Graph& graph) { return Search(graph).Run(); }

}  // namespace larder::graph
