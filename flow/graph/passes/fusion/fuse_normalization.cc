// The matching looks through reshapes, which keep the order of the elements. A value of the
// normalised tensor's size is thus seen as [rows, n], and a statistic as one number for each row.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/rewriter.h"
#include "flow/graph/passes/single_steps.h"

namespace larder::graph {
namespace {

struct Normalization {
  const Dim& length() const { return x.shape()[1]; }

  Value x;  // [rows, n].
  float epsilon = 0;
  bool centered = true;
  std::optional<Value> scale;
  std::optional<Value> shift;
};

using Operands = std::pair<Value, Value>;

// The operands of `x` if it applies `op`, and in the other order too if that gives the same.
std::vector<Operands> OperandsOf(Value x, MapOp op) {
  x = WithoutReshape(x);
  if (SingleStepOf(x.node()) != op) return {};
  std::vector<Operands> orders = {{x.input(0), x.input(1)}};
  if (op == MapOp::kAdd || op == MapOp::kMul) orders.emplace_back(x.input(1), x.input(0));
  return orders;
}

bool HaveSameElements(Value a, Value b) { return WithoutReshape(a) == WithoutReshape(b); }

// If `x` stretches one number over each row, returns those numbers and sets `length` to a row's.
std::optional<Value> MatchStatistic(Value x, Dim& length) {
  x = WithoutReshape(x);
  if (!x.node().Is<BroadcastOp>()) return std::nullopt;
  const Dims& narrow = x.input(0).shape();
  const auto [from, to] = std::ranges::mismatch(narrow, x.shape());
  if (!std::all_of(from, narrow.end(), [](const Dim& dim) { return dim == 1; }))
    return std::nullopt;
  length = Product(Dims(to, x.shape().end()));
  return x.input(0);
}

// If `mean` holds the mean of each row of some value, returns that value as [rows, length].
std::optional<Value> MatchMean(Value mean, const Dim& length) {
  mean = WithoutReshape(mean);
  const auto* reduce = mean.node().As<ReduceSpec>();
  if (reduce == nullptr || reduce->op != ReduceOp::kMean) return std::nullopt;
  const Value x = mean.input(0);
  return x.shape()[1] == length && x.shape()[2] == 1 ? std::optional(Squeeze(x, 2)) : std::nullopt;
}

// If `mean` stretches the mean of each row of `x` over that row.
bool IsMeanOf(Value mean, Value x, const Dim& length) {
  Dim stretched;
  const std::optional<Value> means = MatchStatistic(mean, stretched);
  const std::optional<Value> source =
      means.has_value() && stretched == length ? MatchMean(*means, length) : std::nullopt;
  return source.has_value() && HaveSameElements(*source, x);
}

// Matches sqrt(mean(x * x) + epsilon), and returns the division of x by it.
std::optional<Normalization> MatchRoot(Value root, const Dim& length) {
  root = WithoutReshape(root);
  if (SingleStepOf(root.node()) != MapOp::kSqrt) return std::nullopt;
  for (const auto& [variance, addend] : OperandsOf(root.input(0), MapOp::kAdd)) {
    const std::optional<float> epsilon = LiteralOf(addend);
    const std::optional<Value> squares = MatchMean(variance, length);
    if (!epsilon.has_value() || !squares.has_value()) continue;
    for (const auto& [x, again] : OperandsOf(*squares, MapOp::kMul)) {
      if (x == again)
        return Normalization{Reshape(x, squares->shape()), *epsilon, /*centered=*/false};
    }
  }
  return std::nullopt;
}

// Matches a factor that stretches `scalar / root` over each row.
std::optional<Normalization> MatchInverseRoot(Value factor) {
  Dim length;
  const std::optional<Value> inverses = MatchStatistic(factor, length);
  if (!inverses.has_value()) return std::nullopt;
  for (const auto& [numerator, root] : OperandsOf(*inverses, MapOp::kDiv)) {
    std::optional<Normalization> normalization = MatchRoot(root, length);
    const std::optional<Value> scalar = MatchLine(numerator, 1);
    if (!normalization.has_value() || !scalar.has_value()) continue;
    if (LiteralOf(*scalar) != 1) normalization->scale = BroadcastTo(*scalar, {length});
    return normalization;
  }
  return std::nullopt;
}

// Takes the subtraction of the mean into the normalisation, if its input is such a difference.
Normalization Centered(Normalization normalization) {
  for (const auto& [x, mean] : OperandsOf(normalization.x, MapOp::kSub)) {
    if (!IsMeanOf(mean, x, normalization.length())) continue;
    normalization.x = Reshape(x, normalization.x.shape());
    normalization.centered = true;
  }
  return normalization;
}

// The kernel scales before it shifts.
bool Absorb(Normalization& normalization, MapOp op, Value other) {
  const std::optional<Value> line = MatchLine(other, normalization.length());
  if (!line.has_value() || normalization.shift.has_value()) return false;
  if (op == MapOp::kAdd) {
    normalization.shift = line;
  } else {
    normalization.scale = normalization.scale.has_value() ? *normalization.scale * *line : *line;
  }
  return true;
}

// x / root, or x * (1 / root).
std::optional<Normalization> MatchDivision(Value y) {
  for (const MapOp op : {MapOp::kDiv, MapOp::kMul}) {
    for (const auto& [x, other] : OperandsOf(y, op)) {
      Dim length;
      const std::optional<Value> roots = MatchStatistic(other, length);
      if (!roots.has_value()) continue;
      const auto normalization =
          op == MapOp::kDiv ? MatchRoot(*roots, length) : MatchInverseRoot(other);
      if (normalization.has_value() && HaveSameElements(normalization->x, x))
        return Centered(*normalization);
    }
  }
  return std::nullopt;
}

// A factor of (1 / root) * scale, for a root of the variance.
std::optional<Normalization> MatchScaledInverseRoot(Value factor) {
  for (const auto& [inverse, scale] : OperandsOf(factor, MapOp::kMul)) {
    std::optional<Normalization> normalization = MatchInverseRoot(inverse);
    if (!normalization.has_value() || !Absorb(*normalization, MapOp::kMul, scale)) continue;
    normalization = Centered(*normalization);
    if (normalization->centered) return normalization;
  }
  return std::nullopt;
}

// x * factor + (shift - mean * factor), as Keras writes it.
std::optional<Normalization> MatchExpanded(Value y) {
  for (const auto& [scaled, offset] : OperandsOf(y, MapOp::kAdd)) {
    for (const auto& [shift, scaled_mean] : OperandsOf(offset, MapOp::kSub)) {
      for (const auto& [mean, factor] : OperandsOf(scaled_mean, MapOp::kMul)) {
        std::optional<Normalization> normalization = MatchScaledInverseRoot(factor);
        if (!normalization.has_value()) continue;
        const auto scales_x = [&, &factor = factor](const Operands& operands) {
          return HaveSameElements(operands.first, normalization->x) &&
                 HaveSameElements(operands.second, factor);
        };
        if (std::ranges::any_of(OperandsOf(scaled, MapOp::kMul), scales_x) &&
            IsMeanOf(mean, normalization->x, normalization->length()) &&
            Absorb(*normalization, MapOp::kAdd, shift)) {
          return normalization;
        }
      }
    }
  }
  return std::nullopt;
}

// A normalisation that nothing else reads, times or plus a line.
std::optional<Normalization> MatchScaleOrShift(const Rewriter& rewriter, const Node& node,
                                               MapOp op) {
  for (const int side : {0, 1}) {
    const Value y = WithoutReshape(rewriter.Copied(node.inputs[side]));
    const auto* spec = y.node().As<NormalizeSpec>();
    if (spec == nullptr || !rewriter.SoleSource(node.inputs[side]).has_value()) continue;
    Normalization normalization = {y.input(0), spec->epsilon, spec->centered};
    if (spec->has_scale) normalization.scale = y.input(1);
    if (!spec->has_shift && Absorb(normalization, op, rewriter.Copied(node.inputs[1 - side])))
      return normalization;
  }
  return std::nullopt;
}

std::optional<Value> AddNormalization(const Normalization& normalization, const Target& target) {
  const auto& [x, epsilon, centered, scale, shift] = normalization;
  const NormalizeSpec spec = {epsilon, centered, scale.has_value(), shift.has_value()};
  if (!target.Runs(spec)) return std::nullopt;
  std::vector<Value> inputs = {x};
  for (const std::optional<Value>& line : {scale, shift}) {
    if (line.has_value()) inputs.push_back(*line);
  }
  return x.builder().Add(KernelOp{spec}, inputs, DType::kFloat32, x.shape());
}

}  // namespace

absl::StatusOr<Graph> FuseNormalization(const Graph& graph, const Target& target) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    const std::optional<MapOp> op = SingleStepOf(node);
    if (node.type != DType::kFloat32 ||
        (op != MapOp::kAdd && op != MapOp::kMul && op != MapOp::kDiv)) {
      return std::nullopt;
    }
    const Value y = rewriter.Copy(node);
    std::optional<Normalization> normalization =
        op == MapOp::kAdd ? MatchExpanded(y) : MatchDivision(y);
    if (!normalization.has_value() && op != MapOp::kDiv)
      normalization = MatchScaleOrShift(rewriter, node, *op);
    const std::optional<Value> fused =
        normalization.has_value() ? AddNormalization(*normalization, target) : std::nullopt;
    return fused.has_value() ? Reshape(*fused, node.shape) : y;
  });
}

}  // namespace larder::graph
