#include "flow/io/formats/csv/csv_reader.h"

#include <algorithm>
#include <compare>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

using Result = CsvSplitter::Result;

constexpr std::string_view kNeedsQuotes = "; a cell that contains the separator needs quotes";

struct HeaderGuess {
  int score = -1;
  int line = 1;
  size_t offset = 0;
  char separator = ',';
  size_t cells = 0;
  bool has_several_names = false;
};

bool HasSeveralNames(absl::Span<const std::string_view> cells) {
  return std::ranges::count_if(cells, [](std::string_view cell) {
           cell = Trimmed(cell);
           return !cell.empty() && !absl::ascii_isdigit(cell[0]);
         }) > 1;
}

void SkipLine(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  text.remove_prefix(LineEndingSize(text));
}

// Finds the line and the separator that name the most wanted columns. Among equal scores the first
// line wins, and on that line the separator that gives the most cells. If no line names a wanted
// column, a line with several names is preferred, so that the error message lists the header and
// not a title.
HeaderGuess GuessHeader(const TextInput& input, absl::Span<const char> separators,
                        CsvReader::HeaderScore score) {
  HeaderGuess best;
  std::string_view rest = input.text();
  for (int line = 1; line <= kMaxHeaderLine && !rest.empty(); ++line) {
    for (const char separator : separators) {
      CsvSplitter splitter(separator);
      if (splitter.Split(rest, input.at_end()) != Result::kRecord || AllBlank(splitter.cells())) {
        continue;
      }
      const HeaderGuess guess = {
          score(splitter.cells()),           line,
          input.text().size() - rest.size(), separator,
          splitter.cells().size(),           HasSeveralNames(splitter.cells())};
      const bool wins_tie = best.line == line ? guess.cells > best.cells
                                              : guess.score == 0 && guess.has_several_names &&
                                                    !best.has_several_names;
      if (guess.score > best.score || (guess.score == best.score && wins_tie)) best = guess;
    }
    SkipLine(rest);
  }
  return best;
}

// `text` is all that precedes the header.
std::vector<CsvReader::Title> SplitTitles(std::string_view text, char separator) {
  std::vector<CsvReader::Title> titles;
  CsvSplitter splitter(separator);
  for (int64_t line = 1; !text.empty(); ++line, SkipLine(text)) {
    // Excel's "sep=;" names the separator.
    if (text.starts_with("sep=") || splitter.Split(text, /*at_end=*/true) != Result::kRecord ||
        AllBlank(splitter.cells())) {
      continue;
    }
    titles.push_back({line, {splitter.cells().begin(), splitter.cells().end()}});
  }
  return titles;
}

// How well a separator suits a file without a header. More is better.
struct SeparatorFit {
  auto operator<=>(const SeparatorFit&) const = default;

  // How many consecutive records, from the first, have a cell for each column.
  int records = 0;
  // If no record fits, the number of cells in the first record, so that an error message can give
  // the likely number of columns.
  size_t first_cells = 0;
};

SeparatorFit FitOf(char separator, const TextInput& input, size_t columns) {
  SeparatorFit fit;
  CsvSplitter splitter(separator);
  for (std::string_view rest = input.text();
       fit.records < kMaxHeaderLine && !rest.empty() &&
       splitter.Split(rest, input.at_end()) == Result::kRecord;
       rest.remove_prefix(splitter.byte_count())) {
    const absl::Span<const std::string_view> cells = splitter.cells();
    if (cells.size() < columns && AllBlank(cells)) continue;
    if (cells.size() < columns || !AllBlank(cells.subspan(columns))) {
      if (fit.records == 0) fit.first_cells = cells.size();
      break;
    }
    ++fit.records;
  }
  return fit;
}

absl::StatusOr<char> SeparatorWithoutHeader(const TextInput& input, size_t columns) {
  if (columns == 1) return CsvSplitter::kNoSeparator;
  // Spaces separate the cells only if nothing else splits the first record.
  char best = ' ';
  SeparatorFit best_fit = {.first_cells = 1};
  char rival = '\0';
  for (const char separator : {'\t', ',', ';', '|'}) {
    const SeparatorFit fit = FitOf(separator, input, columns);
    // A tab that fits wins at once, because the other separators also occur within lists and
    // numbers.
    if (fit.records > 0 && separator == '\t') return separator;
    if (fit.records > 0 && fit == best_fit) rival = separator;
    if (fit <= best_fit) continue;
    best = separator;
    best_fit = fit;
    rival = '\0';
  }
  if (rival == '\0') return best;
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: either '%c' or '%c' may separate the %d columns; add a header in place of --columns",
      input.name(), best, rival, columns));
}

// Whether two cells differ only in their numbers, as "7" and "-2.5" do, or "u1" and "u22".
bool DifferOnlyInNumbers(std::string_view a, std::string_view b) {
  const auto words = [](std::string_view cell) {
    std::string rest(cell);
    std::erase_if(rest, [](char c) { return absl::StrContains("0123456789+-., ", c); });
    return rest;
  };
  return std::ranges::any_of(a, absl::ascii_isdigit) &&
         std::ranges::any_of(b, absl::ascii_isdigit) && words(a) == words(b);
}

// Whether each line of a quoted cell would be a whole record if the quotes were ordinary text.
// Prose can have the right number of commas by chance, so unless the separator is a tab, some part
// of a line must also resemble the record's cell in the same column.
bool HoldsWholeRecords(absl::Span<const std::string_view> cells, size_t column, char separator) {
  const std::vector<std::string_view> lines =
      absl::StrSplit(cells[column], absl::ByAnyChar("\r\n"));
  if (lines.size() < 2) return false;
  bool resembles = separator == '\t';
  for (size_t i = 0; i < lines.size(); ++i) {
    const bool is_last = i + 1 == lines.size();
    if (i != 0 && !is_last && lines[i].empty()) continue;
    const size_t begin = i == 0 ? column : 0;
    const size_t end = is_last ? column + 1 : cells.size();
    const std::vector<std::string_view> parts = absl::StrSplit(lines[i], separator);
    if (parts.size() != end - begin) return false;
    for (size_t at = begin; at < end; ++at) {
      if (at == column) continue;
      const std::string_view part = parts[at - begin];
      const bool is_like = DifferOnlyInNumbers(part, cells[at]);
      const bool is_prose_among_numbers =
          !is_like && DifferOnlyInNumbers(cells[at], "0") && absl::StrContains(part, ' ');
      if (is_prose_among_numbers && separator != '\t') return false;
      resembles |= is_like;
    }
  }
  return resembles;
}

// Matches the lines that a database shell prints around a table: "---+---" and "(2 rows)".
bool IsRuleOrRowCount(std::string_view line) {
  return line.find_first_not_of("-+") == line.npos || line.ends_with(" row)") ||
         line.ends_with(" rows)");
}

}  // namespace

bool AllBlank(absl::Span<const std::string_view> cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return Trimmed(cell).empty(); });
}

absl::StatusOr<CsvReader> CsvReader::Open(const std::string& path, HeaderScore score) {
  LARDER_ASSIGN_OR_RETURN(TextInput input, TextInput::Open(path));
  return Open(std::move(input), score);
}

absl::StatusOr<CsvReader> CsvReader::Open(TextInput input, HeaderScore score) {
  LARDER_RETURN_IF_ERROR(input.ReadAtLeast(kHeaderSearchBytes));
  CsvReader reader(std::move(input));
  reader.SkipToHeader(score);
  LARDER_ASSIGN_OR_RETURN(const bool found, reader.SplitNext());
  absl::Span<const std::string_view> cells = reader.splitter_.cells();
  reader.header_cells_ = cells.size();
  while (!cells.empty() && Trimmed(cells.back()).empty()) cells.remove_suffix(1);
  if (!found || cells.empty()) {
    return reader.ErrorAt(1, "the file is empty; it needs a header that names its columns");
  }
  reader.header_.assign(cells.begin(), cells.end());
  return reader;
}

absl::StatusOr<CsvReader> CsvReader::OpenWithoutHeader(TextInput input,
                                                       std::vector<std::string> columns) {
  LARDER_RETURN_IF_ERROR(input.ReadAtLeast(kHeaderSearchBytes));
  LARDER_ASSIGN_OR_RETURN(const char separator, SeparatorWithoutHeader(input, columns.size()));
  CsvReader reader(std::move(input));
  reader.splitter_ = CsvSplitter(separator);
  reader.has_header_line_ = false;
  reader.header_cells_ = columns.size();
  reader.header_ = std::move(columns);
  return reader;
}

void CsvReader::SkipToHeader(HeaderScore score) {
  HeaderGuess best = GuessHeader(input_, {CsvSplitter::kNoSeparator, ',', ';', '\t', '|'}, score);
  // A space wins as the separator only with a strictly better score, because title lines have
  // spaces too, and may well mention a column.
  if (const HeaderGuess spaced = GuessHeader(input_, {' '}, score);
      spaced.score > std::max(best.score, 0)) {
    best = spaced;
  }
  // In a file of one column only Excel's "sep=;" shows the separator, which is a hint about the
  // decimal mark.
  if (best.separator == CsvSplitter::kNoSeparator && input_.text().starts_with("sep=;"))
    best.separator = ';';
  splitter_ = CsvSplitter(best.separator);
  next_line_ = best.line;
  titles_ = SplitTitles(input_.text().substr(0, best.offset), best.separator);
  input_.Consume(best.offset);
  // numpy.savetxt puts this before a header.
  if (best.separator == ' ' && input_.text().starts_with("# ")) input_.Consume(2);
}

absl::StatusOr<bool> CsvReader::Next() {
  int64_t blank_line = 0;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const bool found, SplitNext());
    if (!found) return false;
    const absl::Span<const std::string_view> cells = splitter_.cells();
    if (cells.size() < header_.size() && AllBlank(cells)) continue;
    // A quoted empty cell, unlike a blank line, points past the start of its record.
    if (cells.size() == 1 && cells[0].data() + splitter_.byte_count() == input_.text().data() &&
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
    for (size_t i = 0; splitter_.line_count() > 1 && i < header_.size(); ++i) {
      if (!HoldsWholeRecords(cells, i, separator())) continue;
      return ErrorAt(
          line_,
          absl::StrCat(
              "the quote that opens column ", i + 1, " closes on line ", next_line_ - 1,
              ", but each of these lines looks like a whole record; "
              "if the quotes are text, double them within quotes, and if not, use JSON Lines"));
    }
    return true;
  }
}

absl::StatusOr<bool> CsvReader::SplitNext() {
  line_ = next_line_;
  while (true) {
    const std::string_view rest = input_.text();
    if (rest.empty() && input_.at_end()) return false;
    const Result result = splitter_.Split(rest, input_.at_end());
    if ((result == Result::kRecord && splitter_.byte_count() > kMaxTextRecordBytes) ||
        (result == Result::kNeedsMoreText && rest.size() > kMaxTextRecordBytes)) {
      return ErrorAt(
          line_, absl::StrCat("the record is longer than the limit of ", kMaxTextRecordBytes >> 20,
                              " MiB, or a quote is not closed"));
    }
    switch (result) {
      case Result::kRecord:
        input_.Consume(splitter_.byte_count());
        next_line_ += splitter_.line_count();
        return true;
      case Result::kUnclosedQuote:
        return ErrorAt(line_, absl::StrCat("the quote that opens column ",
                                           splitter_.cells().size() + 1, " is not closed"));
      case Result::kTooManyCells:
        return ErrorAt(line_, absl::StrCat("more than the limit of ", kMaxColumns, " columns"));
      case Result::kNeedsMoreText:
        break;
    }
    LARDER_RETURN_IF_ERROR(input_.ReadMore());
  }
}

absl::Status CsvReader::CheckCellCount() {
  const absl::Span<const std::string_view> cells = splitter_.cells();
  if (cells.size() < header_.size() ||
      !AllBlank(cells.subspan(std::min(cells.size(), header_cells_))))
    return ErrorAt(line_, WhyCellsDoNotFit());
  if (AllBlank(cells)) return absl::OkStatus();
  saw_note_ |= !AllBlank(cells.subspan(header_.size()));
  saw_short_record_ |= cells.size() < header_cells_;
  if (saw_note_ && saw_short_record_)
    return ErrorAt(line_,
                   absl::StrCat("some records fill a column without a name, and others lack it",
                                kNeedsQuotes));
  const size_t count = std::max(cells.size(), header_cells_);
  if (record_cells_ == 0) {
    record_cells_ = count;
    first_record_line_ = line_;
  }
  if (count == record_cells_) return absl::OkStatus();
  const bool is_longer = count > record_cells_;
  return ErrorAt(is_longer ? line_ : first_record_line_,
                 absl::StrCat(std::max(count, record_cells_), " cells where line ",
                              is_longer ? first_record_line_ : line_, " has ",
                              std::min(count, record_cells_), kNeedsQuotes));
}

std::string CsvReader::WhyCellsDoNotFit() const {
  const absl::Span<const std::string_view> cells = splitter_.cells();
  if (cells.size() == 1 && separator() == '|' && IsRuleOrRowCount(cells[0])) {
    return "this is a table drawn for a terminal; save it with psql --csv or mysql --batch";
  }
  const std::string counts = absl::StrCat(
      cells.size(), cells.size() == 1 ? " cell, " + Quoted(cells[0]) + "," : " cells",
      has_header_line_ ? " where the header has " : " where --columns names ", header_.size());
  if (cells.size() < header_.size())
    return absl::StrCat(counts, "; column ", Quoted(header_[cells.size()]), " is missing");
  if (!has_header_line_ && record_cells_ == 0) return counts + "; it must name every column";
  const bool may_have_row_names = record_cells_ == 0 && cells.size() == header_.size() + 1;
  return absl::StrCat(
      counts, kNeedsQuotes,
      may_have_row_names ? ", and a column of row names needs a cell in the header" : "");
}

std::string CsvReader::Place() const {
  return line_ == 0 ? name() + ": --columns" : absl::StrCat(name(), ": line ", line_);
}

absl::Status CsvReader::ErrorAt(int64_t line, std::string_view cause) const {
  return absl::InvalidArgumentError(absl::StrCat(name(), ": line ", line, ": ", cause));
}

}  // namespace larder
