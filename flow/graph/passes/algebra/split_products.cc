// concat(a, b) * W equals a * W[:n] + b * W[n:]. The parts of the concatenation are grouped by how
// their rows repeat, and each group gets a product of its own.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/algebra/repeats.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Adding a separate product to the result costs about as much as multiplying a few columns.
constexpr int64_t kNarrowestGroup = 8;
constexpr int kDeepestNesting = 8;

// Some columns of the product's left operand, and the rows of the weights that they meet.
struct Part {
  Value columns;
  Value weights;
};

struct Group {
  Dim width() const {
    Dim sum;
    for (const Part& part : parts) sum = sum + part.columns.shape()[1];
    return sum;
  }

  std::vector<Factor> repeats;
  std::vector<Part> parts;
};

// Whether `x` holds only looked-up rows.
bool IsEmbedding(Value x, int depth = 0) {
  while (x.node().IsView()) x = x.input(0);
  const auto is_embedding = [&](NodeId id) { return IsEmbedding({x.builder(), id}, depth + 1); };
  return x.node().Is<LookupOp>() || (x.node().Is<ConcatOp>() && depth < kDeepestNesting &&
                                     std::ranges::all_of(x.node().inputs, is_embedding));
}

class ProductSplitter {
 public:
  ProductSplitter(Repeats& repeats, Value x, Value weights)
      : repeats_(repeats), x_(x), weights_(weights) {}

  std::optional<Value> Run() {
    const Value concat = WithoutReshape(x_);
    if (!concat.node().Is<ConcatOp>()) return std::nullopt;
    CollectParts(concat, 0, x_.shape()[1], 0);
    const bool folded = FoldSums();
    const std::vector<Group> groups = FormGroups();
    if (groups.size() == 1 && !folded) return std::nullopt;
    std::optional<Value> sum;
    for (const Group& group : groups)
      sum = sum.has_value() ? *sum + Multiply(group) : Multiply(group);
    return sum;
  }

 private:
  const Dim& rows() const { return x_.shape()[0]; }

  // An inner concatenation of such parts stays whole, so that FoldSums can recognise it.
  bool RepeatAlike(const std::vector<Value>& parts) {
    const auto repeats_of = [&](Value part) {
      return repeats_.Along(part.id(), {FloorDivide(part.element_count(), rows()), rows()});
    };
    return std::ranges::all_of(parts, [&](Value part) {
      return !WithoutReshape(part).node().Is<ConcatOp>() &&
             repeats_of(part) == repeats_of(parts[0]);
    });
  }

  // `x` holds the `width` columns from `start` on.
  void CollectParts(Value x, Dim start, const Dim& width, int depth) {
    const Value inner = WithoutReshape(x);
    const auto* concat = inner.node().As<ConcatOp>();
    const auto holds_rows = [&](Value part) {
      return Product(absl::MakeConstSpan(part.shape()).first(concat->axis)) == rows();
    };
    std::vector<Value> parts;
    for (const NodeId id : inner.node().inputs) parts.emplace_back(x.builder(), id);
    if (concat == nullptr || depth > kDeepestNesting || !std::ranges::all_of(parts, holds_rows) ||
        FactorOf(inner.shape(), concat->axis).end() != width || (depth > 0 && RepeatAlike(parts))) {
      parts_.push_back({Reshape(x, {rows(), width}), Slice(weights_, 0, start, width)});
      return;
    }
    for (const Value part : parts) {
      const Dim part_width = FactorOf(part.shape(), concat->axis).end();
      CollectParts(part, start, part_width, depth + 1);
      start = start + part_width;
    }
  }

  // The columns a - b add nothing that the weights of a and b cannot express, and neither does
  // a + b. That is used only if a and b are embeddings and parts themselves, as in the attention of
  // DIN. Other values may be large and close, such as two timestamps, whose difference would then
  // be lost to rounding.
  bool FoldSums() {
    const auto part_for = [&](Value x) {
      return std::ranges::find(parts_, WithoutReshape(x),
                               [](const Part& part) { return WithoutReshape(part.columns); });
    };
    const size_t before = parts_.size();
    for (size_t i = parts_.size(); i-- > 0;) {
      const Value sum = WithoutReshape(parts_[i].columns);
      const auto* map = sum.node().As<MapSpec>();
      if (map == nullptr || map->steps.size() != 1) continue;
      const MapOp op = map->steps[0].op;
      if (op != MapOp::kAdd && op != MapOp::kSub) continue;
      const auto left = part_for(sum.input(0));
      const auto right = part_for(sum.input(1));
      if (left == parts_.end() || right == parts_.end() || !IsEmbedding(left->columns) ||
          !IsEmbedding(right->columns)) {
        continue;
      }
      left->weights = left->weights + parts_[i].weights;
      right->weights = Map(op, {right->weights, parts_[i].weights});
      parts_.erase(parts_.begin() + static_cast<ptrdiff_t>(i));
    }
    return parts_.size() < before;
  }

  // The group whose rows all differ comes first, so that the others become its tail.
  std::vector<Group> FormGroups() {
    std::vector<Group> groups(1);
    for (const Part& part : parts_) {
      const std::vector<Factor> repeats =
          repeats_.Along(part.columns.id(), FactorOf(part.columns.shape(), 0));
      auto group = std::ranges::find(groups, repeats, &Group::repeats);
      if (group == groups.end()) group = groups.insert(group, {.repeats = repeats});
      group->parts.push_back(part);
    }
    std::vector<Part>& varying = groups.front().parts;
    for (Group& group : groups | std::views::drop(1)) {
      if (ProvablyAtMost(kNarrowestGroup, group.width())) continue;
      varying.insert(varying.end(), group.parts.begin(), group.parts.end());
      group.parts.clear();
    }
    std::erase_if(groups, [](const Group& group) { return group.parts.empty(); });
    return groups;
  }

  static Value Multiply(const Group& group) {
    std::vector<Value> columns;
    std::vector<Value> weights;
    for (const Part& part : group.parts) {
      columns.push_back(part.columns);
      weights.push_back(part.weights);
    }
    return MatMul(Concat(columns, 1), Concat(weights, 0));
  }

  Repeats& repeats_;
  const Value x_;
  const Value weights_;
  std::vector<Part> parts_;
};

}  // namespace

absl::StatusOr<Graph> SplitProducts(const Graph& graph) {
  std::optional<Repeats> repeats;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (!repeats.has_value()) repeats.emplace(rewriter.builder().graph());
    const Node& node = graph.nodes[id];
    if (!node.Is<MatMulSpec>() || node.rank() != 2 || node.type != DType::kFloat32 || node.constant)
      return std::nullopt;
    const Value x = rewriter.Copied(node.inputs[0]);
    const Value weights = rewriter.Copied(node.inputs[1]);
    if (!weights.node().constant || weights.shape()[0] != x.shape()[1]) return std::nullopt;
    return ProductSplitter(*repeats, x, weights).Run();
  });
}

}  // namespace larder::graph
