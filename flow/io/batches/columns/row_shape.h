// Describes the values that one row of a table gives to one input of a model: how many there may
// be, how they may be nested, and which shape a batch of such rows has.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_ROW_SHAPE_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_ROW_SHAPE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder {

// An immutable value. Every error is InvalidArgument, and names the input.
class RowShape {
 public:
  // With `is_bag`, a row gives any number of values, and a batch holds them end to end. Otherwise a
  // row gives all axes but the row axis, in row-major order. Fails if no list could give that
  // shape.
  static absl::StatusOr<RowShape> Of(TensorSpec spec, bool is_bag);

  const TensorSpec& spec() const { return spec_; }
  bool is_bag() const { return is_bag_; }
  // Whether one axis within a row varies. All rows of a batch must then be equally long.
  bool is_sequence() const { return is_sequence_; }
  bool has_any_length() const { return is_bag_ || is_sequence_; }
  bool has_one_value() const { return !has_any_length() && fixed_width_ == 1; }

  // Checks a row's number of values.
  absl::Status CheckLength(int64_t length) const;

  // Checks the length at each depth of a row's lists. They may be flat, or nested like the axes.
  absl::Status CheckNesting(absl::Span<const int64_t> lengths) const;

  // The shape of the tensor for `rows` valid rows that hold `count` values in all, with the rows
  // first. An input without a row axis takes one row.
  Shape BatchShape(int64_t rows, int64_t count) const;

 private:
  RowShape() = default;

  TensorSpec spec_;
  std::vector<AxisSpec> axes_;  // Those within a row.
  bool is_bag_ = false;
  bool is_sequence_ = false;
  int64_t fixed_width_ = 1;
};

std::vector<AxisSpec> AxesWithinRow(const TensorSpec& input);

// Returns InvalidArgument with a sentence whose subject is the input and whose rest is `cause`.
absl::Status RefuseInput(const TensorSpec& input, std::string_view cause);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_ROW_SHAPE_H_
