// Builds the tensor for one input of a model from the cells of CSV or JSON records, one row at a
// time.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_CELL_FEED_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_CELL_FEED_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/io/batches/text/list_column.h"
#include "flow/io/formats/nested_list.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/record_reader.h"
#include "flow/signature.h"

namespace larder {

// A column of the file that feeds the input.
struct FeedColumn {
  size_t position = 0;
  // How error messages refer to the column: "column 'age'".
  std::string label;
  // Whether each cell holds a single value and not a list, even if this is the input's only column.
  bool holds_one_value = false;
  // Whether the column has held floats with and without a point while the file's decimal mark was
  // unknown.
  bool saw_point = false;
  bool saw_no_point = false;
};

// Accumulates the rows of one batch, until TakeBatch(). Not thread-safe.
class CellFeed {
 public:
  // With `is_bag`, a row gives any number of elements, and the tensor holds them end to end.
  // Otherwise a row gives all axes after the first, in row-major order. InvalidArgument if text
  // cannot give that shape or type, or if the number of columns is wrong for it.
  static absl::StatusOr<CellFeed> Create(TensorSpec spec, bool is_bag,
                                         std::vector<FeedColumn> columns, UsualMark usual);

  const TensorSpec& spec() const { return spec_; }
  // Whether the input is a bag or a sequence.
  bool has_any_length() const { return is_bag_ || sequence_axis_.has_value(); }

  // InvalidArgument, naming the column and the cause.
  absl::Status AddRow(const TextRecord& record, NumberParser& parser);
  void DropLastRow();

  // The label of the column in which the parser had to assume a decimal mark, or whose lists are
  // ambiguous.
  const std::string& unsure_column() const { return unsure_column_; }
  bool lists_are_unsure() const { return lists_.is_unsure(); }
  // Whether a column has held floats such as `1.234` beside `987`, which suggests whole numbers
  // with thousands separators.
  bool looks_grouped() const { return looks_grouped_; }

  // Roughly the memory that the rows since the last batch take.
  int64_t bytes() const { return count_ * static_cast<int64_t>(element_size_); }

  // The number of elements before each row, and after the last.
  const std::vector<int64_t>& bounds() const { return bounds_; }

  // Whether the last row is a sequence whose length differs from the first row's, so that the two
  // rows cannot share a tensor.
  bool LastRowIsRagged() const {
    return sequence_axis_.has_value() && count_ - bounds_[bounds_.size() - 2] != bounds_[1];
  }

  // Returns the rows added since the last call.
  absl::StatusOr<Tensor> TakeBatch();

 private:
  CellFeed() = default;

  void NotePoint(std::string_view cell, FeedColumn& column);
  absl::Status AddCell(const TextRecord& record, size_t column, NumberParser& parser);
  absl::Status AddList(const NestedList& list, std::string_view cell, NumberParser& parser);
  std::string_view AddElement(std::string_view text, NumberParser& parser);
  // Makes room for one more number, and returns its address.
  void* NextElement();
  absl::Status CheckNesting(const std::vector<int64_t>& shape) const;
  absl::Status CheckRowLength(int64_t length) const;

  TensorSpec spec_;
  bool is_bag_ = false;
  std::vector<FeedColumn> columns_;
  // The one axis after the first whose size varies, if any, and the product of the sizes of the
  // fixed axes after the first.
  std::optional<size_t> sequence_axis_;
  int64_t fixed_width_ = 1;
  // Whether a single cell holds all of a row's values, as a list.
  bool takes_list_ = false;
  ListColumn lists_;
  NestedList list_;
  std::string unsure_column_;
  bool point_may_group_ = false;
  bool looks_grouped_ = false;

  size_t element_size_ = 0;
  std::vector<std::byte> elements_;
  std::vector<std::string> strings_;  // Used in place of `elements_` for an input of strings.
  int64_t count_ = 0;
  std::vector<int64_t> bounds_ = {0};
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_CELL_FEED_H_
