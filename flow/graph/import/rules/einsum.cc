#include "flow/graph/import/rules/einsum.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// A character for each axis.
using Labels = std::string;

// Labels for the axes that an ellipsis stands for. The operands' ellipses are aligned at their last
// axes.
constexpr std::string_view kEllipsisLabels = "01234567";

struct Operand {
  int AxisOf(char label) const { return static_cast<int>(labels.find(label)); }
  const Dim& LengthOf(char label) const { return value.shape()[AxisOf(label)]; }

  Value value;
  Labels labels;
};

Labels Filtered(Labels labels, std::string_view others, bool keep_shared) {
  std::erase_if(labels,
                [&](char label) { return absl::StrContains(others, label) != keep_shared; });
  return labels;
}

Labels Among(const Labels& labels, std::string_view others) {
  return Filtered(labels, others, true);
}
Labels Except(const Labels& labels, std::string_view others) {
  return Filtered(labels, others, false);
}

// Empty if `term` is malformed.
std::optional<Labels> Expand(std::string_view term, size_t ellipsis_rank) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(term, absl::MaxSplits("...", 1));
  if (!std::ranges::all_of(absl::StrCat(sides.first, sides.second), absl::ascii_isalpha)) {
    return std::nullopt;
  }
  if (!absl::StrContains(term, "...")) return Labels(term);
  if (ellipsis_rank > kEllipsisLabels.size()) return std::nullopt;
  return absl::StrCat(sides.first, kEllipsisLabels.substr(kEllipsisLabels.size() - ellipsis_rank),
                      sides.second);
}

// Without an arrow, the result has the ellipsis and then, sorted, the letters that occur once.
std::optional<Labels> ResultLabels(std::optional<std::string_view> term, const Labels& all) {
  const Labels ellipsis = Among(Labels(kEllipsisLabels), all);
  if (!term.has_value()) {
    Labels once = Except(all, ellipsis);
    std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
    std::ranges::sort(once);
    return ellipsis + once;
  }
  std::optional<Labels> labels = Expand(*term, ellipsis.size());
  const auto is_valid = [&](char label) {
    return absl::StrContains(all, label) && std::ranges::count(*labels, label) == 1;
  };
  return labels.has_value() && std::ranges::all_of(*labels, is_valid) ? labels : std::nullopt;
}

// Takes the diagonal wherever two axes have one label.
Operand WithoutRepeats(Operand x) {
  for (int axis = x.value.rank() - 1; axis > 0; --axis) {
    const int first = x.AxisOf(x.labels[axis]);
    if (first == axis) continue;
    Dims shape = x.value.shape();
    x.value.builder().RequireEqual(shape[first], shape[axis], "a diagonal needs equal axes");
    shape[axis] = 1;
    const Value positions = Positions(x.value.builder(), std::move(shape), first);
    x.value = Squeeze(TakeAlongAxis(x.value, positions, axis), axis);
    x.labels.erase(axis, 1);
  }
  return x;
}

// Sums over the axes that are not `needed`.
Operand SummedDownTo(const Operand& x, std::string_view needed) {
  std::vector<int> axes;
  for (const char label : Except(x.labels, needed)) axes.push_back(x.AxisOf(label));
  const Labels kept = Among(x.labels, needed);
  Dims shape;
  for (const char label : kept) shape.push_back(x.LengthOf(label));
  return {Reshape(Reduce(ReduceOp::kSum, x.value, axes), std::move(shape)), kept};
}

// Rearranges `x` to have an axis for each of `labels`, in that order. An axis that `x` lacks gets
// length 1.
Value Arranged(const Operand& x, const Labels& labels) {
  std::vector<int> order;
  for (const char label : Among(labels, x.labels)) order.push_back(x.AxisOf(label));
  Dims shape;
  for (const char label : labels) {
    shape.push_back(absl::StrContains(x.labels, label) ? x.LengthOf(label) : 1);
  }
  return Reshape(Transpose(x.value, std::move(order)), std::move(shape));
}

Operand Contract(Operand a, Operand b, std::string_view needed) {
  // A constant on the right can become a dense layer's weights.
  if (a.value.node().constant && !b.value.node().constant) std::swap(a, b);
  a = SummedDownTo(a, absl::StrCat(needed, b.labels));
  b = SummedDownTo(b, absl::StrCat(needed, a.labels));
  const Labels shared = Among(a.labels, b.labels);
  const Labels summed = Except(shared, needed);
  const Labels rows = Except(a.labels, shared);
  const Labels columns = Except(b.labels, shared);
  if (summed.empty()) {
    const Labels all = a.labels + columns;
    const Value left = Arranged(a, all);
    return {left * Arranged(b, all), all};
  }

  const Labels batch = Among(shared, needed);
  const auto lengths = [&](const Labels& labels) {
    Dims dims;
    for (const char label : labels) {
      const auto in = [&](const Operand& x) {
        return absl::StrContains(x.labels, label) ? x.LengthOf(label) : 1;
      };
      dims.push_back(BroadcastLength(in(a), in(b)));
    }
    return dims;
  };
  const auto as_matrices = [&](const Operand& x, const Labels& down, const Labels& across) {
    const Labels order = batch + down + across;
    Dims shape = lengths(batch);
    shape.insert(shape.end(), {Product(lengths(down)), Product(lengths(across))});
    return Reshape(BroadcastTo(Arranged(x, order), lengths(order)), std::move(shape));
  };
  const Value left = as_matrices(a, rows, summed);
  const Labels result = batch + rows + columns;
  return {Reshape(MatMul(left, as_matrices(b, summed, columns)), lengths(result)), result};
}

}  // namespace

absl::StatusOr<Value> Einsum(std::string_view equation, absl::Span<const Value> operands) {
  const absl::Status misfit = absl::InvalidArgumentError(
      absl::StrCat("the equation '", equation, "' is malformed or does not fit the operands"));
  const std::string compact = Except(std::string(equation), " ");
  const std::vector<std::string_view> sides = absl::StrSplit(compact, "->");
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (sides.size() > 2 || terms.size() != operands.size()) return misfit;

  std::vector<Operand> factors;
  Labels all;
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t rank = operands[i].rank();
    const size_t letters = std::ranges::count_if(terms[i], absl::ascii_isalpha);
    const std::optional<Labels> labels = Expand(terms[i], rank - std::min(letters, rank));
    if (!labels.has_value() || labels->size() != rank) return misfit;
    factors.push_back(WithoutRepeats({operands[i], *labels}));
    all += *labels;
  }
  const std::optional<Labels> result =
      ResultLabels(sides.size() == 2 ? std::optional(sides[1]) : std::nullopt, all);
  if (!result.has_value()) return misfit;

  Operand product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Labels needed = *result;
    for (size_t later = i + 1; later < factors.size(); ++later) needed += factors[later].labels;
    product = Contract(product, factors[i], needed);
  }
  return Arranged(SummedDownTo(product, *result), *result);
}

}  // namespace larder::graph
