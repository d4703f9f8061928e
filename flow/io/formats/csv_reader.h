// Reading a CSV file record by record.

#ifndef LARDER_FLOW_IO_FORMATS_CSV_READER_H_
#define LARDER_FLOW_IO_FORMATS_CSV_READER_H_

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
#include "flow/io/formats/csv_record.h"
#include "flow/io/formats/record_reader.h"
#include "flow/io/formats/text_input.h"

namespace larder {

class CsvReader final : public RecordReader {
 public:
  // Says how many of the wanted columns a row of cells names.
  using HeaderScore = absl::FunctionRef<int(absl::Span<const std::string_view> cells)>;

  // A line above the header that is not blank.
  struct Title {
    std::vector<std::string_view> views() const { return {cells.begin(), cells.end()}; }

    int64_t line = 0;
    std::vector<std::string> cells;
  };

  // Finds the header and the separator (comma, semicolon, tab, bar or, failing those, space): the
  // pair with the best score. The lines above the header are skipped, and titles() has them, so
  // that the caller can make sure that none is a row.
  static absl::StatusOr<CsvReader> Open(TextInput input, HeaderScore score);
  static absl::StatusOr<CsvReader> Open(const std::string& path, HeaderScore score);

  // For a file whose every line is a record. `columns` is not empty. The separator is the one that
  // gives the first records that many cells; InvalidArgument if two do so equally well.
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
  // As in record().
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
  // A record that has shifted must not pass for one with a separator or a note at its end.
  size_t header_cells_ = 0;  // With the unnamed ones at its end.
  size_t record_cells_ = 0;  // Of the first record, but no fewer than the header's.
  int64_t first_record_line_ = 0;
  bool saw_note_ = false;          // In an unnamed column.
  bool saw_short_record_ = false;  // Without those columns.
  int64_t line_ = 0;
  int64_t next_line_ = 1;
};

bool AllBlank(absl::Span<const std::string_view> cells);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_CSV_READER_H_
