// A node has rows if exactly one of its axes depends on the number of rows, that axis's length is a
// multiple of the number of rows, and each row's positions along the axis are adjacent. Every
// operation must preserve this property.

#include "flow/graph/lowering/row_wise.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/types/span.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

constexpr int kNoRows = -1;

class RowWiseProver {
 public:
  RowWiseProver(const Graph& graph, const Dim& rows) : graph_(graph), rows_(rows) {}

  std::optional<RowWiseProof> Run() {
    RowWiseProof result{.rows = rows_};
    for (const Node& node : graph_.nodes) {
      const std::optional<int> axis = RowAxisOf(node.shape);
      if (!axis.has_value() || !Holds(node, *axis)) return std::nullopt;
      axes_.push_back(*axis);
      result.has_rows.push_back(*axis != kNoRows);
    }
    return result;
  }

 private:
  bool Varies(const Dim& dim) const { return Mentions({dim}, symbols_); }
  bool AnyVaries(const Dims& dims) const { return Mentions(dims, symbols_); }

  std::optional<int> RowAxisOf(const Dims& shape) const {
    int found = kNoRows;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (!Varies(shape[axis])) continue;
      if (found != kNoRows || Varies(FloorDivide(shape[axis], rows_))) return std::nullopt;
      found = axis;
    }
    return found;
  }

  bool Holds(const Node& node, int axis) const {
    if (node.Is<InputOp>()) return axis <= 0;
    if (node.Is<LookupOp>()) return true;
    if (const auto* sizes = node.As<SizesOp>()) return !AnyVaries(sizes->values);
    if (const auto* slice = node.As<SliceOp>(); slice != nullptr && AnyVaries(slice->starts)) {
      return false;
    }
    if (axis != kNoRows) return KeepsRowsApart(node, axis);
    return std::ranges::all_of(node.inputs, [&](NodeId input) { return axes_[input] == kNoRows; });
  }

  bool KeepsRowsApart(const Node& node, int axis) const {
    const auto rows_at = [&](size_t input, int expected) {
      const NodeId id = node.inputs[input];
      return axes_[id] == expected && graph_.nodes[id].shape[expected] == node.shape[axis];
    };
    const auto aligned = [&](size_t input) { return rows_at(input, axis); };
    const auto whole = [&](size_t input) { return axes_[node.inputs[input]] == kNoRows; };
    const auto all_aligned = [&] {
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        if (!aligned(input)) return false;
      }
      return true;
    };

    if (node.Is<ReshapeOp>()) return !whole(0) && LeadsUpToRowsAlike(node, axis);
    if (node.Is<TransposeOp>()) return true;
    if (node.Is<BroadcastOp>()) {
      return aligned(0) || (whole(0) && graph_.nodes[node.inputs[0]].shape[axis] == 1);
    }
    if (const auto* slice = node.As<SliceOp>()) return aligned(0) && slice->steps[axis] == 1;
    if (const auto* concat = node.As<ConcatOp>()) return concat->axis != axis && all_aligned();
    if (const auto* map = node.As<MapSpec>()) {
      return all_aligned() && std::ranges::none_of(map->steps, [&](const MapStep& step) {
               return step.op == MapOp::kPosition && step.integer == axis;
             });
    }
    if (const auto* dense = node.As<DenseSpec>()) {
      const auto operands = absl::MakeConstSpan(node.inputs).subspan(1, dense->input_count() - 1);
      return axis == 0 && aligned(0) &&
             std::ranges::all_of(operands, [&](NodeId id) { return StartsWithRows(id); });
    }
    if (node.Is<NormalizeSpec>()) return axis == 0 && aligned(0);
    if (node.Is<AttentionSpec>()) {
      if (axis != node.rank() - 2) return axis < node.rank() - 2 && all_aligned();
      bool holds = aligned(0) && whole(1) && whole(2);
      for (size_t input = 3; input < node.inputs.size(); ++input) holds &= aligned(input);
      return holds;
    }
    if (node.Is<SoftmaxSpec, TopKSpec, CumSumSpec, ScatterSpec>())
      return axis != 1 && all_aligned();
    if (const auto* recurrent = node.As<RecurrentSpec>())
      return axis == 0 && aligned(0) && aligned(1) && (!recurrent->has_lengths || aligned(2));
    if (node.Is<ReduceSpec>()) return rows_at(0, axis == 0 ? 0 : 2);
    if (node.Is<RowProductSpec>()) {
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        if (axis != 0 || !(input == 1 ? whole(input) : aligned(input))) return false;
      }
      return true;
    }
    if (node.Is<MatMulSpec>()) {
      if (axis == node.rank() - 1) return whole(0) && aligned(1);
      return aligned(0) && (axis == node.rank() - 2 ? whole(1) : aligned(1));
    }
    if (const auto* gather = node.As<GatherSpec>()) {
      return aligned(1) && (gather->axis == axis ? whole(0) : aligned(0));
    }
    return false;
  }

  bool StartsWithRows(NodeId id) const {
    return axes_[id] != kNoRows &&
           Product(absl::MakeConstSpan(graph_.nodes[id].shape).first(axes_[id])) == 1;
  }

  bool LeadsUpToRowsAlike(const Node& reshape, int axis) const {
    const NodeId input = reshape.inputs[0];
    return Product(absl::MakeConstSpan(reshape.shape).first(axis)) ==
           Product(absl::MakeConstSpan(graph_.nodes[input].shape).first(axes_[input]));
  }

  const Graph& graph_;
  const Dim& rows_;
  const std::set<std::string> symbols_ = {*rows_.symbol()};
  std::vector<int> axes_;
};

}  // namespace

std::optional<RowWiseProof> ProveRowWise(const Graph& graph) {
  if (graph.outputs.empty()) return std::nullopt;
  const Dims& shape = graph.nodes[graph.outputs.front().node].shape;
  if (shape.empty() || shape.front().symbol() == nullptr) return std::nullopt;
  return RowWiseProver(graph, shape.front()).Run();
}

}  // namespace larder::graph
