#include "flow/sched/stage/merger.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <utility>

#include "flow/tensors.h"

namespace larder::sched {
namespace {

template <typename Offset>
bool CutsIntoLists(absl::Span<const Offset> offsets, int64_t values, bool has_end,
                   int64_t max_rows) {
  return !offsets.empty() && offsets.front() == 0 && std::ranges::is_sorted(offsets) &&
         (has_end ? offsets.back() == values : offsets.back() <= values) &&
         values <= std::numeric_limits<Offset>::max() / max_rows;
}

}  // namespace

Merger::Merger(Signature signature, int64_t max_rows)
    : form_(std::move(signature)),
      max_rows_(max_rows),
      offsets_of_(signature_.inputs.size()),
      is_values_(signature_.inputs.size()) {
  for (const BagSpec& bag : signature_.bags) {
    offsets_of_[bag.offsets] = bag;
    is_values_[bag.values] = true;
  }
  for (const TensorSpec& input : signature_.inputs) {
    const auto namesake = std::ranges::find_if(signature_.inputs, [&](const TensorSpec& other) {
      return &other == &input ||
             (input.row_axis.has_value() && other.row_axis.has_value() && !input.axes.empty() &&
              !other.axes.empty() && !input.axes[0].name.empty() &&
              input.axes[0].name == other.axes[0].name);
    });
    as_long_as_.push_back(namesake - signature_.inputs.begin());
  }
}

std::optional<int64_t> Merger::MergeableRows(const Tensors& inputs) const {
  if (!signature_.independent_rows) return std::nullopt;
  for (const TensorSpec& spec : signature_.inputs) {
    if (spec.any_rank ||
        (spec.row_axis.has_value() && (spec.axes.empty() || spec.axes[0].size.has_value())))
      return std::nullopt;
  }
  const std::optional<int64_t> rows = CommonRows(form_.model(), inputs);
  if (!rows.has_value() || *rows < (signature_.squeezes_one_row ? 2 : 1) || *rows >= max_rows_)
    return std::nullopt;
  // Without bags, the common number of rows settles all that merging relies on.
  if (signature_.bags.empty()) return rows;
  const absl::StatusOr<Tensors> plain = form_.ToRows(inputs);
  const auto is_plain = [&](const BagSpec& bag) { return HasPlainOffsets(bag, *plain); };
  if (!plain.ok() || !NamedLengthsAgree(*plain) ||
      !std::ranges::all_of(signature_.bags, is_plain)) {
    return std::nullopt;
  }
  return rows;
}

bool Merger::NamedLengthsAgree(const Tensors& inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t other = as_long_as_[i];
    if (other != i && inputs[i].shape()[0] != inputs[other].shape()[0]) return false;
  }
  return true;
}

bool Merger::HasPlainOffsets(const BagSpec& bag, const Tensors& inputs) const {
  const Tensor& offsets = inputs[bag.offsets];
  const int64_t values = inputs[bag.values].shape()[0];
  // Offsets that several bags share are rebased only once, so those bags must agree.
  const BagSpec& rebased = *offsets_of_[bag.offsets];
  if (offsets.shape().size() != 1 || is_values_[bag.offsets] || rebased.has_end != bag.has_end ||
      inputs[rebased.values].shape()[0] != values) {
    return false;
  }
  if (offsets.type() == DType::kInt32) {
    return CutsIntoLists<int32_t>(offsets.values<int32_t>(), values, bag.has_end, max_rows_);
  }
  return offsets.type() == DType::kInt64 &&
         CutsIntoLists<int64_t>(offsets.values<int64_t>(), values, bag.has_end, max_rows_);
}

bool Merger::Match(const Tensors& a, const Tensors& b) const {
  for (size_t i = 0; i < a.size(); ++i) {
    if (!signature_.inputs[i].row_axis.has_value() && !AreIdentical(a[i], b[i])) return false;
  }
  return form_.SizesWithinRows(a) == form_.SizesWithinRows(b);
}

absl::StatusOr<Merger::Tensors> Merger::Merge(absl::Span<const Tensors* const> requests) const {
  return form_.Join(requests);
}

std::optional<std::vector<Merger::Tensors>> Merger::Split(const Tensors& outputs,
                                                          absl::Span<const int64_t> rows) {
  const int64_t total = std::accumulate(rows.begin(), rows.end(), int64_t{0});
  std::vector<Tensors> parts(rows.size());
  for (const Tensor& output : outputs) {
    if (output.shape().empty() || output.shape()[0] != total) return std::nullopt;
    int64_t begin = 0;
    for (size_t i = 0; i < rows.size(); begin += rows[i++]) {
      parts[i].push_back(output.Rows(begin, begin + rows[i]));
    }
  }
  return parts;
}

}  // namespace larder::sched
