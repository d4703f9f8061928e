#include "tools/formats/csv_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/formats/text.h"

namespace larder {
namespace {

using Result = CsvSplitter::Result;

// The header must end within this much text.
constexpr size_t kHeaderSearchBytes = size_t{1} << 20;

}  // namespace

bool AllBlank(absl::Span<const std::string_view> cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return Trimmed(cell).empty(); });
}

absl::StatusOr<CsvReader> CsvReader::Open(const std::string& path, HeaderScore score) {
  LARDER_ASSIGN_OR_RETURN(TextInput input, TextInput::Open(path));
  CsvReader reader(std::move(input));
  LARDER_RETURN_IF_ERROR(reader.SkipToHeader(score));
  LARDER_ASSIGN_OR_RETURN(const bool found, reader.SplitNext());
  absl::Span<const std::string_view> cells = reader.splitter_.cells();
  while (!cells.empty() && Trimmed(cells.back()).empty()) cells.remove_suffix(1);
  if (!found || cells.empty()) {
    return reader.ErrorAt(1, "the file is empty; it needs a header that names its columns");
  }
  reader.header_.assign(cells.begin(), cells.end());
  return reader;
}

absl::Status CsvReader::SkipToHeader(HeaderScore score) {
  while (text_.size() < kHeaderSearchBytes && !input_.at_end()) {
    LARDER_RETURN_IF_ERROR(input_.AppendBlock(text_));
  }
  int best_score = -1;
  std::string_view rest = text_;
  for (int line = 1; line <= kMaxCsvHeaderLine && !rest.empty(); ++line) {
    size_t most_cells = 0;
    for (const char separator : {CsvSplitter::kNoSeparator, ',', ';', '\t', '|'}) {
      CsvSplitter splitter(separator);
      if (splitter.Split(rest, input_.at_end()) != Result::kRecord || AllBlank(splitter.cells())) {
        continue;
      }
      const int points = score(splitter.cells());
      const bool wins_tie = next_line_ == line && splitter.cells().size() > most_cells;
      if (points < best_score || (points == best_score && !wins_tie)) continue;
      best_score = points;
      most_cells = splitter.cells().size();
      splitter_ = CsvSplitter(separator);
      consumed_ = text_.size() - rest.size();
      next_line_ = line;
    }
    rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
    rest.remove_prefix(LineEndingSize(rest));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CsvReader::Next() {
  int64_t blank_line = 0;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const bool found, SplitNext());
    if (!found) return false;
    const absl::Span<const std::string_view> cells = splitter_.cells();
    if (cells.size() < header_.size() && AllBlank(cells)) continue;
    // A quoted empty cell, unlike a blank line, points past the start of its record.
    if (cells.size() == 1 && cells[0].data() == &text_[consumed_ - splitter_.byte_count()] &&
        AllBlank(cells)) {
      blank_line = line_;
      continue;
    }
    if (blank_line != 0) {
      return ErrorAt(blank_line,
                     "in a file of one column a blank line may be an empty cell; remove it, or "
                     "write \"\"");
    }
    LARDER_RETURN_IF_ERROR(CheckCellCount());
    return true;
  }
}

absl::StatusOr<bool> CsvReader::SplitNext() {
  line_ = next_line_;
  while (true) {
    const std::string_view rest = std::string_view(text_).substr(consumed_);
    if (rest.empty() && input_.at_end()) return false;
    const Result result = splitter_.Split(rest, input_.at_end());
    if ((result == Result::kRecord && splitter_.byte_count() > kMaxCsvRecordBytes) ||
        (result == Result::kNeedsMoreText && rest.size() > kMaxCsvRecordBytes)) {
      return ErrorAt(
          line_, absl::StrCat("the record is longer than the limit of ", kMaxCsvRecordBytes >> 20,
                              " MiB, or a quote is not closed"));
    }
    switch (result) {
      case Result::kRecord:
        consumed_ += splitter_.byte_count();
        next_line_ += splitter_.line_count();
        return true;
      case Result::kUnclosedQuote:
        return ErrorAt(line_, absl::StrCat("the quote that opens column ",
                                           splitter_.cells().size() + 1, " is not closed"));
      case Result::kTooManyCells:
        return ErrorAt(line_, absl::StrCat("more than the limit of ", kMaxCsvCells, " columns"));
      case Result::kNeedsMoreText:
        break;
    }
    // Doubling the text keeps the time for a long record linear.
    text_.erase(0, std::exchange(consumed_, 0));
    const size_t wanted = std::min(2 * text_.size(), kMaxCsvRecordBytes);
    do {
      LARDER_RETURN_IF_ERROR(input_.AppendBlock(text_));
    } while (text_.size() < wanted && !input_.at_end());
  }
}

absl::Status CsvReader::CheckCellCount() const {
  const absl::Span<const std::string_view> cells = splitter_.cells();
  if (cells.size() >= header_.size() && AllBlank(cells.subspan(header_.size()))) {
    return absl::OkStatus();
  }
  return ErrorAt(line_, absl::StrCat(cells.size(), cells.size() == 1 ? " cell" : " cells",
                                     " where the header has ", header_.size(),
                                     cells.size() < header_.size()
                                         ? absl::StrCat("; column ", Quoted(header_[cells.size()]),
                                                        " is missing")
                                         : "; a cell that contains the separator needs quotes"));
}

absl::Status CsvReader::ErrorAt(int64_t line, std::string_view cause) const {
  return absl::InvalidArgumentError(absl::StrCat(name(), ": line ", line, ": ", cause));
}

}  // namespace larder
