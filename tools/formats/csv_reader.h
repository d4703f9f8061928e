// Reading a CSV file record by record.

#ifndef LARDER_TOOLS_FORMATS_CSV_READER_H_
#define LARDER_TOOLS_FORMATS_CSV_READER_H_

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
#include "tools/formats/csv_record.h"
#include "tools/formats/text_input.h"

namespace larder {

inline constexpr size_t kMaxCsvRecordBytes = size_t{16} << 20;
inline constexpr int kMaxCsvHeaderLine = 100;

// Memory does not grow with the file. Messages start with the file's name and the line. Not
// thread-safe.
class CsvReader {
 public:
  // Says how many of the wanted columns a row of cells names.
  using HeaderScore = absl::FunctionRef<int(absl::Span<const std::string_view> cells)>;

  // Finds the header and the separator (comma, semicolon, tab or bar): the pair with the best score
  // among the first kMaxCsvHeaderLine lines. Whatever stands above the header is skipped.
  static absl::StatusOr<CsvReader> Open(const std::string& path, HeaderScore score);

  const std::string& name() const { return input_.name(); }
  char separator() const { return splitter_.separator(); }
  const std::vector<std::string>& header() const { return header_; }
  double fraction_read() const { return input_.fraction_read(); }

  // Moves to the next record, past blank lines; false at the end. InvalidArgument for an unclosed
  // quote, a record past the limits, or one whose cells do not line up with the header.
  absl::StatusOr<bool> Next();

  // The current record, with a cell for each column. Valid until Next() or a move.
  absl::Span<const std::string_view> cells() const {
    return splitter_.cells().first(header_.size());
  }
  // Where the current record starts, counted from 1; after Open(), the header's line.
  int64_t line() const { return line_; }

 private:
  explicit CsvReader(TextInput input) : input_(std::move(input)), splitter_(',') {}

  absl::Status SkipToHeader(HeaderScore score);
  absl::StatusOr<bool> SplitNext();
  absl::Status CheckCellCount() const;
  absl::Status ErrorAt(int64_t line, std::string_view cause) const;

  TextInput input_;
  CsvSplitter splitter_;
  std::vector<std::string> header_;
  std::string text_;
  size_t consumed_ = 0;  // Of `text_`.
  int64_t line_ = 0;
  int64_t next_line_ = 1;
};

bool AllBlank(absl::Span<const std::string_view> cells);

}  // namespace larder

#endif  // LARDER_TOOLS_FORMATS_CSV_READER_H_
