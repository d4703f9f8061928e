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

absl::StatusOr<RowShape> RowShape::Of(TensorSpec spec, bool is_bag, std::string_view advice) {
  const auto refuse = [&](std::string_view cause) {
    return RefuseInput(spec, absl::StrCat(cause, "; ", advice));
  };
  if (is_bag && spec.axes.size() != 1) return refuse("cannot be read from columns");
  RowShape shape;
  for (size_t axis = 1; axis < spec.axes.size(); ++axis) {
    if (const std::optional<int64_t> size = spec.axes[axis].size; size.has_value()) {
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
  if (lengths.size() == 1) return absl::OkStatus();
  bool fits = lengths.size() + 1 == spec_.axes.size();
  for (size_t i = 0; fits && i < lengths.size(); ++i) {
    fits = spec_.axes[i + 1].size.value_or(lengths[i]) == lengths[i];
  }
  if (fits) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the value nests lists as ", ShapeToString(lengths),
                   ", which is no row of input ", Quoted(spec_.name), ", ", spec_.TypeString()));
}

Shape RowShape::BatchShape(int64_t rows, int64_t count) const {
  Shape shape = {is_bag_ ? count : rows};
  for (size_t axis = 1; axis < spec_.axes.size(); ++axis) {
    shape.push_back(spec_.axes[axis].size.value_or(rows == 0 ? 1 : count / rows / fixed_width_));
  }
  return shape;
}

}  // namespace larder
