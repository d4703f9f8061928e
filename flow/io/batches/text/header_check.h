// Telling a CSV file's header from its rows, so that neither is read as the other.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_HEADER_CHECK_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_HEADER_CHECK_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/io/batches/text/column_binding.h"
#include "flow/io/formats/csv_reader.h"

namespace larder {

// InvalidArgument, naming --columns, if the line that `reader` took for the header has numbers in
// or above it and names none of the `wanted` columns. Names that are numbers do not count, since
// any row may hold them.
absl::Status CheckHasHeader(const CsvReader& reader, const HeaderIndex& header,
                            absl::Span<const std::string> wanted);

// Whether the cell is a number or a list of numbers.
bool HoldsNumbers(std::string_view cell);

// Whether a line starts with a number or consists mostly of numbers, as no title does.
bool LooksLikeRow(absl::Span<const std::string_view> cells);

// For the first record of a file whose columns were named by --columns. InvalidArgument if it
// repeats a name and has no number, or if it counts 0, 1, 2, as pandas heads unnamed columns.
absl::Status CheckIsNoHeader(absl::Span<const std::string_view> cells, const HeaderIndex& columns);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_HEADER_CHECK_H_
