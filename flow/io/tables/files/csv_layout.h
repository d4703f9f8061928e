// Finds where a CSV file's rows begin, what separates their cells, and what the columns are called.
// The functions throw as arrow_calls.h describes.

#ifndef LARDER_FLOW_IO_TABLES_FILES_CSV_LAYOUT_H_
#define LARDER_FLOW_IO_TABLES_FILES_CSV_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "arrow/csv/options.h"
#include "arrow/csv/parser.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/table.h"

namespace larder {

// Presents any separator to Arrow's parser, which takes a single character.
struct CsvDialect {
  arrow::csv::ParseOptions Options() const;
  // Appends whole lines to `out`, with the options' delimiter in place of the separator.
  void Prepare(std::string_view lines, std::string& out) const;

  // Empty in a file of one column.
  std::string separator;
};

struct CsvLayout {
  CsvDialect dialect;
  std::vector<std::string> names;
  // The number of cells in the header, and in each record. Either may end in extra separators.
  size_t header_cells = 0;
  size_t record_cells = 0;
  // Where the records begin.
  size_t offset = 0;
  int64_t line = 1;
};

// `text` is the start of the file, which holds the header and a record unless those are too long.
absl::StatusOr<CsvLayout> FindCsvLayout(std::string_view text, const TextOptions& options);

// Calls `visit(row, cell, is_quoted)` for each row.
template <typename Visit>
void ForEachCell(const arrow::csv::BlockParser& parser, size_t column, Visit visit) {
  size_t row = 0;
  Check(parser.VisitColumn(
      static_cast<int>(column), [&](const uint8_t* data, uint32_t size, bool is_quoted) {
        visit(row++, std::string_view(reinterpret_cast<const char*>(data), size), is_quoted);
        return arrow::Status::OK();
      }));
}

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_CSV_LAYOUT_H_
