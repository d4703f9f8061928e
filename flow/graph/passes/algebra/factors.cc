#include "flow/graph/passes/algebra/factors.h"

#include <algorithm>
#include <utility>

#include "device/tensor.h"
#include "flow/graph/layout_ops.h"

namespace larder::graph {
namespace {

constexpr int kNoAxis = ForeignOp::kNoAxis;

bool Divides(const Dim& divisor, const Dim& multiple) {
  if (divisor == 0 || multiple == 0) return false;
  return divisor == 1 || FloorDivide(multiple, divisor) * divisor == multiple;
}

// The axis of each input that a kernel's `axis` runs along, as in ForeignOp::input_axes.
std::optional<std::vector<int>> KernelInputAxes(const Node& node, int axis) {
  const std::vector<int> same(node.inputs.size(), axis);
  if (const auto* map = node.As<MapSpec>()) {
    const auto counts_axis = [&](const MapStep& step) {
      return step.op == MapOp::kPosition && step.integer == axis;
    };
    if (std::ranges::none_of(map->steps, counts_axis)) return same;
  }
  if (node.Is<MatMulSpec>()) {
    return std::vector{axis == node.rank() - 1 ? kNoAxis : axis,
                       axis == node.rank() - 2 ? kNoAxis : axis};
  }
  if (const auto* gather = node.As<GatherSpec>())
    return std::vector{gather->axis == axis ? kNoAxis : axis, axis};
  if (node.Is<ReduceSpec>()) return std::vector{axis == 0 ? 0 : 2};
  if (node.Is<SoftmaxSpec, TopKSpec, CumSumSpec, ScatterSpec>() && axis != 1) return same;
  if (node.Is<NormalizeSpec>() && axis == 0) {
    std::vector<int> axes(node.inputs.size(), kNoAxis);
    axes[0] = 0;
    return axes;
  }
  if (node.Is<RecurrentSpec>() && axis == 0) {
    std::vector<int> axes = same;
    std::fill_n(axes.rbegin(), ConstantCountOf(node.As<KernelOp>()->spec), kNoAxis);
    return axes;
  }
  return std::nullopt;
}

std::optional<std::vector<int>> InputAxes(const Graph& graph, const Node& node, int axis) {
  if (const auto* transpose = node.As<TransposeOp>()) return std::vector{transpose->order[axis]};
  if (node.Is<BroadcastOp>())
    return std::vector{graph.nodes[node.inputs[0]].shape[axis] == 1 ? kNoAxis : axis};
  if (const auto* slice = node.As<SliceOp>()) {
    if (slice->starts[axis] == 0 && slice->steps[axis] == 1) return std::vector{axis};
  }
  if (const auto* concat = node.As<ConcatOp>(); concat != nullptr && concat->axis != axis)
    return std::vector(node.inputs.size(), axis);
  return KernelInputAxes(node, axis);
}

// Equally long bags divide the ids, and their weights, into consecutive groups.
std::optional<std::vector<Source>> SourcesOfBags(const Graph& graph, const Node& lookup) {
  const Dim& bags = lookup.shape[0];
  const Dim& ids = graph.nodes[lookup.inputs[1]].shape[0];
  if (lookup.As<LookupOp>()->has_offsets || !Divides(bags, ids) ||
      graph.nodes[lookup.inputs.back()].shape[0] != ids) {
    return std::nullopt;
  }
  std::vector<Source> sources(lookup.inputs.size(), Factor{FloorDivide(ids, bags), bags});
  sources[0].reset();
  return sources;
}

}  // namespace

Factor FactorOf(absl::Span<const Dim> shape, int axis) {
  return {Product(shape.subspan(axis + 1)), shape[axis]};
}

std::optional<Factor> Overlap(const Factor& a, const Factor& b) {
  if (a.length == 1 || b.length == 1) return std::nullopt;
  const Dim a_end = a.end();
  const Dim b_end = b.end();
  const bool a_starts_later = Divides(b.stride, a.stride);
  if (!a_starts_later && !Divides(a.stride, b.stride)) return std::nullopt;
  const bool a_ends_sooner = Divides(a_end, b_end);
  if (!a_ends_sooner && !Divides(b_end, a_end)) return std::nullopt;
  const Dim& stride = a_starts_later ? a.stride : b.stride;
  const Dim& end = a_ends_sooner ? a_end : b_end;
  if (stride == end || !Divides(stride, end)) return std::nullopt;
  return Factor{stride, FloorDivide(end, stride)};
}

std::vector<Factor> PiecesOf(const Factor& factor, const Dims& shape) {
  std::vector<Factor> pieces;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::optional<Factor> piece = Overlap(factor, FactorOf(shape, axis)))
      pieces.push_back(*std::move(piece));
  }
  return pieces;
}

std::optional<int> AxisHolding(const Factor& factor, const Dims& shape) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (Overlap(factor, FactorOf(shape, axis)) == factor) return axis;
  }
  return std::nullopt;
}

std::optional<Dims> Isolate(const Factor& factor, const Dims& shape) {
  const std::optional<int> axis = AxisHolding(factor, shape);
  if (!axis.has_value()) return std::nullopt;
  const Factor local = Within(FactorOf(shape, *axis), factor);
  Dims parts = {FloorDivide(shape[*axis], local.end()), local.length, local.stride};
  std::erase(parts, Dim(1));
  Dims split = shape;
  split.insert(split.erase(split.begin() + *axis), parts.begin(), parts.end());
  return split.size() <= kMaxRank ? std::optional(split) : std::nullopt;
}

Dims Resized(const Dims& shape, const Factor& factor, const Dim& length) {
  Dims resized = shape;
  Dim& axis = resized[AxisHolding(factor, shape).value()];
  axis = FloorDivide(axis, factor.length) * length;
  return resized;
}

std::optional<std::vector<Source>> SourcesOfAxis(const Graph& graph, const Node& node, int axis) {
  if (node.Is<LookupOp>()) return axis == 0 ? SourcesOfBags(graph, node) : std::nullopt;
  const std::optional<std::vector<int>> axes = InputAxes(graph, node, axis);
  if (!axes.has_value()) return std::nullopt;
  std::vector<Source> sources(axes->size());
  for (size_t i = 0; i < sources.size(); ++i) {
    if ((*axes)[i] == kNoAxis) continue;
    const Dims& shape = graph.nodes[node.inputs[i]].shape;
    // Lengths that only a run shows to be equal, or to be broadcast, are not followed.
    if (shape[(*axes)[i]] != node.shape[axis]) return std::nullopt;
    sources[i] = FactorOf(shape, (*axes)[i]);
  }
  return sources;
}

std::optional<std::vector<Source>> SourcesOf(const Graph& graph, const Node& node,
                                             const Factor& factor) {
  if (node.Is<ReshapeOp>()) {
    if (Product(node.shape) != Product(graph.nodes[node.inputs[0]].shape)) return std::nullopt;
    return std::vector<Source>{factor};
  }
  const std::optional<int> axis = AxisHolding(factor, node.shape);
  if (!axis.has_value()) return std::nullopt;
  std::optional<std::vector<Source>> sources = SourcesOfAxis(graph, node, *axis);
  if (!sources.has_value()) return std::nullopt;
  const Factor local = Within(FactorOf(node.shape, *axis), factor);
  for (Source& source : *sources) {
    if (source.has_value()) source = PlacedIn(*source, local);
  }
  return sources;
}

Value Reapply(Builder& builder, const Node& node, absl::Span<const Value> inputs, Dims shape) {
  if (node.Is<ReshapeOp>()) return Reshape(inputs[0], std::move(shape));
  if (node.Is<BroadcastOp>()) return BroadcastTo(inputs[0], shape);
  return builder.Add(node.op, inputs, node.type, std::move(shape));
}

Factor Within(const Factor& whole, const Factor& part) {
  return {FloorDivide(part.stride, whole.stride), part.length};
}

Factor PlacedIn(const Factor& whole, const Factor& local) {
  return {whole.stride * local.stride, local.length};
}

}  // namespace larder::graph
