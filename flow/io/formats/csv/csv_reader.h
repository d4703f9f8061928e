// Reads a CSV file record by record. The reader detects the separator, and finds the header even
// below title lines.
//
// A reader owns its input and is not thread-safe. Malformed text is InvalidArgument, with the
// file's name and the line.

#ifndef LARDER_FLOW_IO_FORMATS_CSV_CSV_READER_H_
#define LARDER_FLOW_IO_FORMATS_CSV_CSV_READER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/formats/csv/csv_record.h"
#include "flow/io/formats/record_reader.h"
#include "flow/io/formats/text_input.h"

namespace larder {

class CsvReader final : public RecordReader {
 public:
  // Returns how many of the columns that the caller wants are named by a line's cells.
  using HeaderScore = absl::FunctionRef<int(absl::Span<const std::string_view> cells)>;

  // A non-blank line above the header, such as the title of a report.
  struct Title {
    std::vector<std::string_view> views() const { return {cells.begin(), cells.end()}; }

    int64_t line = 0;
    std::vector<std::string> cells;
  };

  // Chooses the header line and the separator (comma, semicolon, tab, bar or, failing those, space)
  // that together have the best score. The lines above the header are skipped, but titles() keeps
  // them so that the caller can check that none is a row of data.
  static absl::StatusOr<CsvReader> Open(TextInput input, HeaderScore score);
  static absl::StatusOr<CsvReader> Open(const std::string& path, HeaderScore score);

  // Opens a file in which every line is a record. `columns` must not be empty. Chooses the
  // separator that gives the first records a cell for each column; InvalidArgument if two
  // separators do so equally well.
  static absl::StatusOr<CsvReader> OpenWithoutHeader(TextInput input,
                                                     std::vector<std::string> columns);

  const std::string& name() const override { return input_.name(); }
  const std::vector<std::string>& header() const override { return header_; }
  double fraction_read() const override { return input_.fraction_read(); }
  // Also refuses a record whose cells do not line up with the header.
  absl::StatusOr<bool> Next() override;
  TextRecord record() const override { return {.line = line_, .cells = cells()}; }
  std::string Place() const override;

  char separator() const { return splitter_.separator(); }
  const std::vector<Title>& titles() const { return titles_; }
  // The cells and the line of the current record, as in record().
  absl::Span<const std::string_view> cells() const {
    return splitter_.cells().first(header_.size());
  }
  int64_t line() const { return line_; }

 private:
  explicit CsvReader(TextInput input) : input_(std::move(input)), splitter_(',') {}

  void SkipToHeader(HeaderScore score);
  absl::StatusOr<bool> SplitNext();
  absl::Status CheckCellCount();
  std::string WhyCellsDoNotFit() const;
  absl::Status ErrorAt(int64_t line, std::string_view cause) const;

  TextInput input_;
  CsvSplitter splitter_;
  std::vector<std::string> header_;
  bool has_header_line_ = true;
  std::vector<Title> titles_;
  // These detect a record whose cells were shifted by an unquoted separator. Such a record could
  // otherwise be mistaken for one that ends in a spare separator or in a note.
  size_t header_cells_ = 0;  // Includes unnamed cells at the header's end.
  size_t record_cells_ = 0;  // The first record's cells, but at least the header's.
  int64_t first_record_line_ = 0;
  bool saw_note_ = false;          // A record had text in an unnamed column.
  bool saw_short_record_ = false;  // A record lacked the unnamed columns.
  int64_t line_ = 0;
  int64_t next_line_ = 1;
};

bool AllBlank(absl::Span<const std::string_view> cells);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_CSV_CSV_READER_H_
