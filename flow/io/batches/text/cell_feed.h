// Builds the tensor for one input of a model from the cells of CSV or JSON records, one row at a
// time.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_CELL_FEED_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_CELL_FEED_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/io/batches/columns/row_shape.h"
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
  CellFeed(RowShape shape, std::vector<FeedColumn> columns, UsualMark usual);

  const TensorSpec& spec() const { return shape_.spec(); }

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
    return shape_.is_sequence() && count_ - bounds_[bounds_.size() - 2] != bounds_[1];
  }

  // Returns the rows added since the last call.
  absl::StatusOr<Tensor> TakeBatch();

 private:
  void NotePoint(std::string_view cell, FeedColumn& column);
  absl::Status AddCell(const TextRecord& record, size_t column, NumberParser& parser);
  absl::Status AddList(const NestedList& list, std::string_view cell, NumberParser& parser);
  std::string_view AddElement(std::string_view text, NumberParser& parser);
  // Makes room for one more number, and returns its address.
  void* NextElement();

  RowShape shape_;
  std::vector<FeedColumn> columns_;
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
