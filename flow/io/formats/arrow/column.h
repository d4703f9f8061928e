// Reads one column of an Arrow stream, one record batch at a time. A row holds a single value, or
// lists of values at any depth. A value is a number, a boolean or a string, and may be an index
// into a dictionary of those. The values of consecutive rows are consecutive too, so a range of
// rows is a range of values.

#ifndef LARDER_FLOW_IO_FORMATS_ARROW_COLUMN_H_
#define LARDER_FLOW_IO_FORMATS_ARROW_COLUMN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/dtype.h"
#include "device/tensor.h"
#include "flow/io/formats/arrow/data.h"

namespace larder {

// Not thread-safe. Error messages do not name the column. The C interface gives no buffer's size,
// so the column trusts the producer that each buffer is as long as its array says.
class ArrowColumn {
 public:
  // InvalidArgument for any other type than those above.
  static absl::StatusOr<ArrowColumn> Create(const ArrowField& field);

  // The number of lists around each value.
  size_t depth() const { return lists_.size(); }
  // Empty for Arrow's null type, whose values are all null.
  std::optional<DType> type() const { return type_; }
  // The length of the outermost lists, if the type fixes it.
  std::optional<int64_t> fixed_length() const {
    return lists_.empty() ? std::nullopt : lists_[0].size;
  }

  // Moves to the next array, whose buffers the column then shares. InvalidArgument if the array
  // does not have the column's type, or if an offset or an index leads outside its target. The
  // methods below need an array, and rows and values that exist.
  absl::Status Reset(ArrowData data);

  int64_t rows() const { return data_->length; }

  // The position of the first value of `row`. For rows(), the end of the last row's values.
  int64_t Start(int64_t row) const { return StartAt(depth(), row); }
  // The row that holds the value at this position.
  int64_t RowOf(int64_t value) const { return RowAt(depth(), value); }

  // The first row in [begin, end) that is null or holds a null, or else `end`.
  int64_t FindNull(int64_t begin, int64_t end) const;
  // For such a row, whether it is null itself.
  bool IsWhollyNull(int64_t row) const;

  // The length of the row's lists at each depth, down to the first lists that are empty. Nullopt if
  // the lists of one depth differ in length.
  std::optional<Shape> ShapeOf(int64_t row) const;

  // Returns the values of the rows [begin, end) as a vector, with zero or an empty string for a
  // null. Numbers without nulls share the array's buffer if that is aligned. Needs a type().
  absl::StatusOr<Tensor> Read(int64_t begin, int64_t end) const;
  // The same for strings, as views of the array's buffers.
  absl::StatusOr<std::vector<std::string_view>> ReadStrings(int64_t begin, int64_t end) const;

 private:
  // One depth of lists. Either the size is fixed, or offsets of this type give the sizes.
  struct Lists {
    std::optional<int64_t> size;
    DType offset_type = DType::kInt32;
  };

  ArrowColumn() = default;

  absl::Status CheckLists(size_t level) const;
  absl::Status CheckValues() const;
  // Where list `list` of this level starts among the elements of the next level.
  int64_t FirstItem(size_t level, int64_t list) const;
  int64_t StartAt(size_t level, int64_t row) const;
  int64_t RowAt(size_t level, int64_t element) const;
  // The array that holds the values, and the position in that array of a value of the last level.
  const ArrowData& store() const;
  int64_t PlaceOf(int64_t value) const;
  bool IsNullValue(int64_t value) const;

  std::vector<Lists> lists_;
  std::optional<DType> index_type_;  // Set if the values lie in a dictionary.
  std::optional<DType> type_;
  std::string format_;  // The values' format.

  std::shared_ptr<ArrowData> data_;
  // The parts of `data_`: each depth of lists, and then the values or their indices.
  std::vector<const ArrowData*> levels_;
};

// Whether the validity bitmap marks the element as null. `data` must have a place for that bitmap.
bool IsNullAt(const ArrowData& data, int64_t element);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_ARROW_COLUMN_H_
