// Splits one CSV record into cells, and quotes a cell for writing. CsvReader builds on this to read
// whole files.
//
// A splitter borrows the text that it splits, is not thread-safe, and reports errors as a Result.

#ifndef LARDER_FLOW_IO_FORMATS_CSV_CSV_RECORD_H_
#define LARDER_FLOW_IO_FORMATS_CSV_CSV_RECORD_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace larder {

// Follows RFC 4180, except that lines may end in CR, LF or both, spaces may surround a quoted cell,
// and a quote that cannot open or close a cell is ordinary text. If the separator is a space, any
// run of spaces is one separator. Allocates only for a record larger than all earlier records.
class CsvSplitter {
 public:
  enum class Result : uint8_t { kRecord, kNeedsMoreText, kUnclosedQuote, kTooManyCells };

  // For a file of one column.
  static constexpr char kNoSeparator = '\n';

  explicit CsvSplitter(char separator);

  // Splits the record that `text` starts with. `at_end` says that no text follows.
  Result Split(std::string_view text, bool at_end);

  char separator() const { return separator_; }

  // These describe the latest record. The cells point into the record's text or into the splitter.
  absl::Span<const std::string_view> cells() const { return cells_; }
  size_t byte_count() const { return byte_count_; }
  int64_t line_count() const { return line_count_; }

 private:
  // These two functions leave `at` where the record's last cell ends.
  bool SplitPlainCells(std::string_view text, size_t& at);
  Result SplitAnyCells(std::string_view text, bool at_end, size_t& at);
  size_t EndOfCell(std::string_view text, size_t from) const;
  Result SplitQuotedCell(std::string_view text, bool at_end, size_t quote, size_t& at);
  std::string_view Unescape(std::string_view quoted, size_t text_size);

  char separator_;
  std::array<bool, 256> ends_cell_ = {};
  std::vector<std::string_view> cells_;
  std::vector<char> unescaped_;
  size_t byte_count_ = 0;
  int64_t line_count_ = 0;
};

// Appends `cell`, in quotes if it needs them.
void AppendCsvCell(std::string_view cell, char separator, std::string& out);

// The size in bytes of the line ending that `text` starts with, or 0 if there is none.
size_t LineEndingSize(std::string_view text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_CSV_CSV_RECORD_H_
