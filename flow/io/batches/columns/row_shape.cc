#include "flow/io/batches/columns/row_shape.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"

namespace larder {

absl::Status RefuseInput(const TensorSpec& input, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("input ", Quoted(input.name), ", ", input.TypeString(), ", ", cause));
}

std::vector<AxisSpec> AxesWithinRow(const TensorSpec& input) {
  std::vector<AxisSpec> axes = input.axes;
  if (input.row_axis.has_value() && !axes.empty()) axes.erase(axes.begin() + *input.row_axis);
  return axes;
}

absl::StatusOr<RowShape> RowShape::Of(TensorSpec spec, bool is_bag) {
  const auto refuse = [&](std::string_view cause) {
    return RefuseInput(spec, absl::StrCat(cause, "; give the inputs as arrays or .npy files"));
  };
  if (is_bag && spec.axes.size() != 1) return refuse("cannot be read from columns");
  RowShape shape;
  shape.axes_ = AxesWithinRow(spec);
  for (const auto& [size, name] : shape.axes_) {
    if (size.has_value()) {
      if (*size <= 0 || __builtin_mul_overflow(shape.fixed_width_, *size, &shape.fixed_width_))
        return refuse("cannot be read from columns");
    } else if (std::exchange(shape.is_sequence_, true)) {
      return refuse("has several axes that vary within a row");
    }
  }
  shape.spec_ = std::move(spec);
  shape.is_bag_ = is_bag;
  return shape;
}

absl::Status RowShape::CheckLength(int64_t length) const {
  if (is_bag_ || (is_sequence_ ? length % fixed_width_ == 0 : length == fixed_width_))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(length, length == 1 ? " value" : " values", " where input ", Quoted(spec_.name),
                   " takes ", is_sequence_ ? "a multiple of " : "", fixed_width_));
}

absl::Status RowShape::CheckNesting(absl::Span<const int64_t> lengths) const {
  if (lengths.size() <= 1) return absl::OkStatus();
  bool fits = lengths.size() == axes_.size();
  for (size_t i = 0; fits && i < lengths.size(); ++i) {
    fits = axes_[i].size.value_or(lengths[i]) == lengths[i];
  }
  if (fits) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the value nests lists as ", ShapeToString(lengths),
                   ", which is no row of input ", Quoted(spec_.name), ", ", spec_.TypeString()));
}

Shape RowShape::BatchShape(int64_t rows, int64_t count) const {
  Shape shape;
  if (spec_.row_axis.has_value()) shape.push_back(is_bag_ ? count : rows);
  for (const AxisSpec& axis : axes_)
    shape.push_back(axis.size.value_or(rows == 0 ? 1 : count / rows / fixed_width_));
  return shape;
}

}  // namespace larder
