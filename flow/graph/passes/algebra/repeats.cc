#include "flow/graph/passes/algebra/repeats.h"

#include <algorithm>
#include <utility>

namespace larder::graph {
namespace {

// Bounds the recursion. No exporter stacks this many views.
constexpr int kLongestChainOfViews = 32;

std::vector<Factor> CommonParts(const std::vector<Factor>& some,
                                const std::vector<Factor>& others) {
  std::vector<Factor> common;
  for (const Factor& one : some) {
    for (const Factor& other : others) {
      if (std::optional<Factor> both = Overlap(one, other)) common.push_back(*std::move(both));
    }
  }
  return common;
}

std::optional<Value> Shrink(Value x, const Factor& factor, int depth);

std::optional<Value> ShrinkPiece(Value x, const Factor& piece, int depth) {
  const std::optional<std::vector<Source>> sources =
      SourcesOf(x.builder().graph(), x.node(), piece);
  if (!sources.has_value()) return std::nullopt;
  std::vector<Value> inputs;
  for (const Source& source : *sources) {
    const Value input = x.input(static_cast<int>(inputs.size()));
    const std::optional<Value> once =
        source.has_value() ? Shrink(input, *source, depth + 1) : input;
    if (!once.has_value()) return std::nullopt;
    inputs.push_back(*once);
  }
  return Reapply(x.builder(), x.node(), inputs, Resized(x.shape(), piece, 1));
}

std::optional<Value> Shrink(Value x, const Factor& factor, int depth) {
  std::optional<Value> once = x;
  Dim covered = 1;
  // Shrinking an outer piece leaves the inner ones where they are.
  for (const Factor& piece : PiecesOf(factor, x.shape())) {
    if (!once->node().IsView() || depth > kLongestChainOfViews) return std::nullopt;
    once = ShrinkPiece(*once, piece, depth);
    if (!once.has_value()) return std::nullopt;
    covered = covered * piece.length;
  }
  return covered == factor.length ? once : std::nullopt;
}

}  // namespace

const std::vector<Factor>& Repeats::Of(NodeId id) {
  while (std::ssize(known_) <= id) known_.push_back(Find(graph_.nodes[known_.size()]));
  return known_[id];
}

std::vector<Factor> Repeats::Find(const Node& node) {
  if (node.Is<ReshapeOp>()) {
    const bool same_count = Product(node.shape) == Product(graph_.nodes[node.inputs[0]].shape);
    return same_count ? Of(node.inputs[0]) : std::vector<Factor>();
  }
  const auto repeats = [&](NodeId input) { return !Of(input).empty(); };
  const bool may_repeat = node.Is<MapSpec, ConcatOp>()
                              ? std::ranges::all_of(node.inputs, repeats)
                              : node.Is<BroadcastOp>() || std::ranges::any_of(node.inputs, repeats);
  std::vector<Factor> found;
  for (int axis = 0; may_repeat && axis < node.rank(); ++axis) {
    for (const Factor& local : FindAlongAxis(node, axis)) {
      const Factor factor = PlacedIn(FactorOf(node.shape, axis), local);
      if (!found.empty() && found.back().stride == factor.end()) {
        found.back() = {factor.stride, factor.length * found.back().length};
      } else {
        found.push_back(factor);
      }
    }
  }
  return found;
}

std::vector<Factor> Repeats::Along(NodeId id, const Factor& factor) {
  std::vector<Factor> parts = CommonParts(Of(id), {factor});
  for (Factor& part : parts) part = Within(factor, part);
  return parts;
}

std::vector<Factor> Repeats::FindAlongAxis(const Node& node, int axis) {
  if (node.shape[axis] == 1 || Product(node.shape) == 0) return {};
  const std::optional<std::vector<Source>> sources = SourcesOfAxis(graph_, node, axis);
  if (!sources.has_value()) return {};
  std::vector<Factor> common = {{1, node.shape[axis]}};
  for (size_t i = 0; i < sources->size() && !common.empty(); ++i) {
    if (const Source& source = (*sources)[i]; source.has_value())
      common = CommonParts(common, Along(node.inputs[i], *source));
  }
  return common;
}

std::optional<Value> WithoutRepeats(Value x, const Factor& factor) { return Shrink(x, factor, 0); }

std::optional<Value> ApplyOnce(Value x, const Factor& piece) { return ShrinkPiece(x, piece, 0); }

}  // namespace larder::graph
