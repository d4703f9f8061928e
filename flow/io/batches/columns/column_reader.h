// Reads one column of a table as values of one input, whether the column is typed or text.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_READER_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/batches/columns/cells.h"
#include "flow/io/batches/columns/input_columns.h"
#include "flow/io/batches/columns/text_cells.h"
#include "flow/io/batches/source_options.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/tables/table.h"

namespace larder {

// Not thread-safe. Errors are InvalidArgument. They name the column and its line or row, but not
// the table.
class ColumnReader {
 public:
  // For column `index` of the input. Fails if that column's type, or its fill, cannot feed it.
  static absl::StatusOr<ColumnReader> Create(const BoundInput& input, size_t index,
                                             const TableInfo& table, const HeaderIndex& header,
                                             const SourceOptions& options);

  // Moves to the next block, which must have the column's rows and outlive the calls of Read().
  absl::Status Reset(const TableBlock& block);

  // Numbers share the block's buffer if they have the input's type.
  absl::StatusOr<Cells> Read(int64_t begin, int64_t end) const;

  // Returns `status` with the column, and the place of a row of the block.
  absl::Status At(int64_t row, const absl::Status& status) const;

 private:
  ColumnReader(ArrowColumn column, TextSyntax syntax)
      : column_(std::move(column)), syntax_(std::move(syntax)) {}

  absl::Status CheckType() const;
  absl::Status SetFill(const std::string& text);
  absl::StatusOr<Cells> ReadText(int64_t begin, int64_t end, std::vector<int64_t>& nulls) const;
  absl::StatusOr<Cells> ReadTyped(int64_t begin, int64_t end, std::vector<int64_t>& nulls) const;
  absl::StatusOr<Tensor> ReadHex(int64_t begin, int64_t end, std::vector<int64_t>& nulls) const;

  ArrowColumn column_;
  TextSyntax syntax_;
  size_t position_ = 0;
  std::string label_;
  bool is_text_ = false;
  bool is_spread_ = false;
  // What a null stands for. A bag skips the nulls of its several columns, and that is not counted.
  std::optional<Tensor> fill_;
  std::shared_ptr<FillCounts> counts_;
  const TableBlock* block_ = nullptr;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_COLUMN_READER_H_
