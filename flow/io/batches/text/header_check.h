// Checks whether a line of a CSV file is a header or a row of data. Without these checks, a file
// with no header would silently lose its first row, and an unexpected header would be scored as a
// row.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_HEADER_CHECK_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_HEADER_CHECK_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/io/batches/columns/column_binding.h"
#include "flow/io/formats/csv/csv_reader.h"

namespace larder {

// Returns InvalidArgument, suggesting --columns, if the line that `reader` took for the header
// names none of the `wanted` columns, and there are numbers in that line or above it. A wanted name
// that is itself a number does not count, since any row may hold that number.
absl::Status CheckHasHeader(const CsvReader& reader, const HeaderIndex& header,
                            absl::Span<const std::string> wanted);

// Whether the cell is a number or a list of numbers.
bool HoldsNumbers(std::string_view cell);

// Whether a line starts with a number or consists mostly of numbers, which a title line would not.
bool LooksLikeRow(absl::Span<const std::string_view> cells);

// Checks the first record of a file whose columns were named by --columns. InvalidArgument if the
// record repeats a column's name and has no number, or if it counts 0, 1, 2, as the header that
// pandas writes for unnamed columns does.
absl::Status CheckIsNoHeader(absl::Span<const std::string_view> cells, const HeaderIndex& columns);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_HEADER_CHECK_H_
