#include "flow/signature.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace larder {
namespace {

constexpr std::string_view kRowPayload = "larder/row";

}  // namespace

std::string TensorSpec::TypeString() const {
  const auto format = [](std::string* out, const AxisSpec& axis) {
    absl::StrAppend(out, axis.size.has_value() ? absl::StrCat(*axis.size) : axis.name);
  };
  return absl::StrCat(NameOf(type), "[", any_rank ? "..." : absl::StrJoin(axes, ", ", format), "]");
}

bool TensorSpec::Admits(absl::Span<const int64_t> shape) const {
  return any_rank || std::ranges::equal(axes, shape, [](const AxisSpec& axis, int64_t size) {
           return axis.size.value_or(size) == size;
         });
}

std::optional<int64_t> CommonRows(const Signature& signature, absl::Span<const Tensor> inputs) {
  std::optional<int64_t> rows;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const std::optional<int> axis = signature.inputs[i].row_axis;
    if (!axis.has_value() || std::ranges::count(signature.bags, i, &BagSpec::values) > 0) continue;
    if (*axis >= std::ssize(inputs[i].shape())) return std::nullopt;
    const auto bag = std::ranges::find(signature.bags, i, &BagSpec::offsets);
    const int64_t own =
        inputs[i].shape()[*axis] - (bag != signature.bags.end() && bag->has_end ? 1 : 0);
    if (own != rows.value_or(own)) return std::nullopt;
    rows = own;
  }
  return rows;
}

bool HasWholeOffsets(const Signature& signature, const BagSpec& bag) {
  const TensorSpec& input = signature.inputs[bag.offsets];
  if (!bag.holds_lengths && input.axes.size() != 2) return bag.line == 0;
  if ((input.type != DType::kInt32 && input.type != DType::kInt64) || input.axes.empty() ||
      input.axes.size() > 2 || !input.row_axis.has_value() || (bag.holds_lengths && bag.has_end)) {
    return false;
  }
  std::set<int> lines;
  for (const BagSpec& other : signature.bags) {
    if (other.offsets != bag.offsets) continue;
    if (other.holds_lengths != bag.holds_lengths || other.has_end != bag.has_end) return false;
    lines.insert(other.line);
  }
  return *lines.begin() == 0 && *lines.rbegin() + 1 == std::ssize(lines) &&
         (input.axes.size() == 1 ? 1 : input.axes[1 - *input.row_axis].size) == std::ssize(lines);
}

std::optional<int64_t> BlamedRow(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kRowPayload);
  int64_t row = 0;
  if (!payload.has_value() || !absl::SimpleAtoi(std::string(*payload), &row)) return std::nullopt;
  return row;
}

absl::Status BlameRow(absl::Status status, int64_t row) {
  status.SetPayload(kRowPayload, absl::Cord(absl::StrCat(row)));
  return status;
}

}  // namespace larder
