// f(concat(a, b)) equals concat(f(a), f(b)) if f treats the positions along the joined axis
// separately. That pays if a repeats from row to row and b does not, since f(a) then repeats too.
// The concatenation moves on from node to node, often until SplitProducts does away with it.

#include <algorithm>
#include <optional>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/algebra/repeats.h"
#include "flow/graph/passes/algebra/slice_along.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Each segment costs a kernel call of its own.
constexpr size_t kMostSegments = 32;

class ConcatSplitter {
 public:
  explicit ConcatSplitter(Builder& builder) : repeats_(builder.graph()) {}

  std::optional<Value> Split(Value x) {
    for (int side = 0; side < std::ssize(x.node().inputs); ++side) {
      const Value concat = WithoutReshape(x.input(side));
      if (!concat.node().Is<ConcatOp>()) continue;
      const std::vector<Value> segments = SegmentsOf(concat);
      if (segments.empty()) continue;
      const Factor joined = FactorOf(concat.shape(), concat.node().As<ConcatOp>()->axis);
      if (auto sum = SumSegments(x, joined, segments)) return sum;
      if (const std::optional<Factor> factor = Follow(x, side, joined))
        return ApplyToSegments(x, *factor, side, segments);
    }
    return std::nullopt;
  }

 private:
  // Joins neighbouring parts that repeat alike along the axes before the joined one. Empty if there
  // is nothing to separate.
  std::vector<Value> SegmentsOf(Value concat) {
    const int axis = concat.node().As<ConcatOp>()->axis;
    std::vector<std::vector<Value>> neighbours;
    std::vector<Factor> previous;
    for (const NodeId id : concat.node().inputs) {
      const Value part(concat.builder(), id);
      Dims widened = part.shape();
      widened[axis] = concat.shape()[axis];
      if (widened != concat.shape()) return {};
      const std::vector<Factor> own = repeats_.Along(id, AxesBefore(part.shape(), axis));
      if (neighbours.empty() || own != previous) neighbours.emplace_back();
      neighbours.back().push_back(part);
      previous = own;
    }
    std::vector<Value> segments;
    if (neighbours.size() < 2 || neighbours.size() > kMostSegments) return segments;
    for (const std::vector<Value>& parts : neighbours) segments.push_back(Concat(parts, axis));
    return segments;
  }

  static Factor AxesBefore(absl::Span<const Dim> shape, int axis) {
    return {FactorOf(shape, axis).end(), Product(shape.first(axis))};
  }

  // A sum along the joined axis is the sum of the segments' sums.
  static std::optional<Value> SumSegments(Value x, const Factor& joined,
                                          const std::vector<Value>& segments) {
    const auto* reduce = x.node().As<ReduceSpec>();
    if (reduce == nullptr || *reduce != ReduceSpec{ReduceOp::kSum, DType::kFloat32} ||
        FactorOf(x.input(0).shape(), 1) != joined) {
      return std::nullopt;
    }
    const int axis = WithoutReshape(x.input(0)).node().As<ConcatOp>()->axis;
    std::optional<Value> total;
    for (const Value segment : segments) {
      const Value sum = Reshape(Reduce(ReduceOp::kSum, segment, {axis}), x.shape());
      total = total.has_value() ? *total + sum : sum;
    }
    return total;
  }

  // The factor of `x` that a factor of its input `side` becomes.
  static std::optional<Factor> Follow(Value x, int side, const Factor& factor) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      const auto sources = SourcesOfAxis(x.builder().graph(), x.node(), axis);
      const Source source = sources.has_value() ? (*sources)[side] : std::nullopt;
      if (source.has_value() && Overlap(*source, factor) == factor)
        return PlacedIn(FactorOf(x.shape(), axis), Within(*source, factor));
    }
    return std::nullopt;
  }

  std::optional<Value> ApplyToSegments(Value x, const Factor& factor, int side,
                                       const std::vector<Value>& segments) {
    const auto sources = SourcesOf(x.builder().graph(), x.node(), factor);
    const std::optional<Dims> spread = Isolate(factor, x.shape());
    if (!sources.has_value() || !spread.has_value()) return std::nullopt;
    for (int i = 0; i < std::ssize(*sources); ++i) {
      const Source& source = (*sources)[i];
      if (source.has_value() && !Isolate(*source, x.input(i).shape()).has_value())
        return std::nullopt;
    }
    const Value concat = WithoutReshape(x.input(side));
    const int axis = AxisHolding(factor, *spread).value();
    const size_t repeats_before = repeats_.Along(x.id(), AxesBefore(*spread, axis)).size();
    std::vector<Value> results;
    bool gains = false;
    Dim start;
    for (const Value segment : segments) {
      const Dim& count = segment.shape()[concat.node().As<ConcatOp>()->axis];
      std::vector<Value> inputs;
      for (const Source& source : *sources) {
        const Value input = x.input(static_cast<int>(inputs.size()));
        if (!source.has_value()) {
          inputs.push_back(input);
        } else if (WithoutReshape(input) == concat && source == (*sources)[side]) {
          inputs.push_back(Reshape(segment, Resized(input.shape(), *source, count)));
        } else {
          inputs.push_back(SliceAlong(input, *source, start, count));
        }
      }
      const Value result =
          Reapply(x.builder(), x.node(), inputs, Resized(x.shape(), factor, count));
      results.push_back(Reshape(result, Resized(*spread, factor, count)));
      gains |= repeats_.Along(result.id(), AxesBefore(results.back().shape(), axis)).size() >
               repeats_before;
      start = start + count;
    }
    return gains ? std::optional(Reshape(Concat(results, axis), x.shape())) : std::nullopt;
  }

  Repeats repeats_;
};

// A slice of a concatenation that has moved down this far is taken from its segment, where it may
// repeat.
std::optional<Value> SliceOfSegment(const Node& node, Value concat) {
  const int axis = concat.node().As<ConcatOp>()->axis;
  const SliceOp& slice = *node.As<SliceOp>();
  SliceOp along{Dims(node.rank()), std::vector<int64_t>(node.rank(), 1)};
  along.starts[axis] = slice.starts[axis];
  const Factor joined = FactorOf(concat.shape(), axis);
  if (slice != along || !Isolate(joined, concat.shape()).has_value() ||
      Resized(concat.shape(), joined, node.shape[axis]) != node.shape) {
    return std::nullopt;
  }
  return SliceAlong(concat, joined, slice.starts[axis], node.shape[axis]);
}

}  // namespace

absl::StatusOr<Graph> SplitConcats(const Graph& graph) {
  std::optional<ConcatSplitter> splitter;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (!splitter.has_value()) splitter.emplace(rewriter.builder());
    const Node& node = graph.nodes[id];
    if (node.Is<SliceOp>() && rewriter.Copied(node.inputs[0]).node().Is<ConcatOp>())
      return SliceOfSegment(node, rewriter.Copied(node.inputs[0]));
    const bool multiplies_by_weights =
        node.Is<MatMulSpec>() && node.rank() == 2 && graph.nodes[node.inputs[1]].constant;
    if (node.constant ||
        !(multiplies_by_weights || node.Is<MapSpec, LookupOp, NormalizeSpec, ReduceSpec>())) {
      return std::nullopt;
    }
    const Value copy = rewriter.Copy(node);
    return splitter->Split(copy).value_or(copy);
  });
}

}  // namespace larder::graph
