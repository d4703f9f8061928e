// Parses cells of text as the values of one input.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_TEXT_CELLS_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_TEXT_CELLS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/batches/columns/cells.h"
#include "flow/io/batches/columns/row_shape.h"
#include "flow/io/formats/number_text.h"

namespace larder {

// How the cells of one column of text spell the values of an input. It is a plain value.
struct TextSyntax {
  // Appends to `nulls` the positions of the cells that have no value. Errors are InvalidArgument,
  // with the cell's position as BlamedRow.
  absl::StatusOr<Cells> Parse(absl::Span<const std::string_view> cells,
                              std::vector<int64_t>& nulls) const;

  RowShape shape;
  // The input's spec, with `holds_ids` describing this column's values.
  TensorSpec input;
  // For messages.
  std::string column;
  NumberParser numbers;
  bool has_one_value = false;
  bool is_json = false;
  bool is_hex = false;
  // Whether an empty cell is an empty string or an empty bag, and so is not null.
  bool takes_empty = false;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_TEXT_CELLS_H_
