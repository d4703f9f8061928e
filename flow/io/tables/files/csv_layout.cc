#include "flow/io/tables/files/csv_layout.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "arrow/csv/parser.h"
#include "base/status.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/lines.h"
#include "flow/io/tables/files/text_input.h"

namespace larder {
namespace {

constexpr char kUnitSeparator = '\x1F';

struct Record {
  bool IsBlankFrom(size_t cell) const {
    return std::all_of(cells.begin() + std::min(cell, cells.size()), cells.end(),
                       [](std::string_view text) { return Trimmed(text).empty(); });
  }
  std::vector<std::string_view> views() const { return {cells.begin(), cells.end()}; }

  CsvDialect dialect;
  int64_t line = 1;
  std::vector<std::string> cells;
  int64_t lines = 1;
};

// Returns the record that starts on the first line of `text`. It has no cells if that line is
// empty, or if a quote is not closed.
Record RecordAt(std::string_view text, int64_t line, const CsvDialect& dialect) {
  Record record = {dialect, line};
  // numpy.savetxt puts "# " before a header.
  absl::ConsumePrefix(&text, "# ");
  std::string_view rest = text;
  const std::string_view first_line = TakeLine(rest);
  for (const std::string_view lines : {first_line, text}) {
    std::string prepared;
    dialect.Prepare(absl::StrCat(lines, "\n"), prepared);
    arrow::csv::BlockParser parser(ArrowPool(), dialect.Options(), -1, -1, /*max_num_rows=*/1);
    uint32_t size = 0;
    if (Trimmed(first_line).empty() || !parser.Parse(prepared, &size).ok()) continue;
    record.lines = CountLineEndings(prepared.substr(0, size));
    for (int column = 0; column < parser.num_cols(); ++column)
      ForEachCell(parser, column,
                  [&](size_t, std::string_view cell, bool) { record.cells.emplace_back(cell); });
    break;
  }
  return record;
}

// Returns the first record that is not blank, or else one without cells.
Record FirstRecord(std::string_view text, int64_t line, const CsvDialect& dialect) {
  for (const int64_t last = line + kMaxHeaderLine; !text.empty() && line < last; ++line) {
    Record record = RecordAt(text, line, dialect);
    const bool is_malformed = !Trimmed(TakeLine(text)).empty() && record.cells.empty();
    if (is_malformed || !record.IsBlankFrom(0)) return record;
  }
  return {dialect, line};
}

std::vector<CsvDialect> DialectsFor(const TextOptions& options) {
  if (!options.separator.empty()) return {{options.separator}};
  return {{""}, {"\t"}, {","}, {";"}, {"|"}, {" "}};
}

// The header is the first line that names the most wanted columns. Spaces separate its cells only
// if that names more of them, since a title has spaces too, and may well mention a column.
absl::StatusOr<Record> FindHeader(std::string_view text, const TextOptions& options) {
  Record best;
  std::tuple<int64_t, bool, int64_t, size_t> best_rank;
  std::string example;
  bool is_complete = false;
  for (int64_t line = 1; line <= kMaxHeaderLine && !text.empty() && !is_complete; ++line) {
    for (const CsvDialect& dialect : DialectsFor(options)) {
      Record record = RecordAt(text, line, dialect);
      if (record.IsBlankFrom(0)) continue;
      const HeaderIndex header(record.views());
      const std::vector<std::string> wanted = options.wanted(header);
      if (example.empty() && !wanted.empty()) example = wanted[0];
      // A row could hold any number, so a number is no sign of a header.
      const int64_t found = std::ranges::count_if(wanted, [&](const std::string& name) {
        return header.Contains(name) && !IsNumber(name);
      });
      const std::tuple rank(found, dialect.separator != " ", -line, record.cells.size());
      if (!best.cells.empty() && rank <= best_rank) continue;
      is_complete = found == std::ssize(wanted) && dialect.separator != " ";
      best_rank = rank;
      best = std::move(record);
    }
    TakeLine(text);
  }
  if (std::get<0>(best_rank) > 0) return best;
  if (best.cells.empty())
    return AtLine(1, "the file is empty; it needs a header that names its columns");
  return absl::InvalidArgumentError(absl::StrCat(
      "the header is missing: no line names a column such as ", Quoted(example),
      ", and the first has ", Quoted(best.cells[0]),
      "; --bind chooses other columns, --columns names those of a file without a header, and "
      "--separator says what divides them"));
}

// A row must never be passed over as a title.
absl::Status CheckTitles(std::string_view text, const Record& header) {
  for (int64_t line = 1; line < header.line; ++line, TakeLine(text)) {
    const std::vector<std::string> cells = RecordAt(text, line, header.dialect).cells;
    if (cells.empty()) continue;
    if (!IsNumber(cells[0].substr(0, cells[0].find('\t'))) &&
        2 * std::ranges::count_if(cells, IsNumber) <= std::ssize(cells))
      continue;
    return AtLine(line, absl::StrCat("may be a row, but stands above the header on line ",
                                     header.line, "; remove one of them, or give --columns"));
  }
  return absl::OkStatus();
}

// The separator is the one that gives the first record a cell for each column. A tab wins at once,
// since the others also occur within lists and numbers, and spaces count only if nothing else does.
absl::StatusOr<Record> FindFirstRow(std::string_view text, const TextOptions& options) {
  const size_t count = options.columns.size();
  const auto fits = [&](const Record& row) {
    return row.cells.size() >= count && row.IsBlankFrom(count);
  };
  std::optional<Record> best;
  for (const CsvDialect& dialect : DialectsFor(options)) {
    Record row = FirstRecord(text, 1, dialect);
    if (!best.has_value() || !fits(*best)) {
      if (dialect.separator == " " && best.has_value() && best->cells.size() > 1) break;
      if (!best.has_value() || fits(row) || row.cells.size() > best->cells.size())
        best = std::move(row);
    } else if (count == 1 || best->dialect.separator == "\t") {
      break;
    } else if (fits(row) && dialect.separator != " ") {
      return absl::InvalidArgumentError(absl::StrCat("either '", best->dialect.separator, "' or '",
                                                     dialect.separator, "' may separate the ",
                                                     count, " columns; give --separator"));
    }
  }
  return best.value_or(Record());
}

// A header must never be scored as a row.
absl::Status CheckIsNoHeader(const Record& row, const std::vector<std::string>& columns) {
  // pandas numbers the columns that have no names, and leaves its index without one.
  const size_t first = !row.cells.empty() && row.cells[0].empty() ? 1 : 0;
  size_t counted = first;
  while (counted < row.cells.size() && row.cells[counted] == absl::StrCat(counted - first))
    ++counted;
  if (counted == row.cells.size() && counted > first + 2) {
    return AtLine(row.line,
                  "this may be a row, or a header that numbers the columns; remove it if "
                  "it is a header, and otherwise add a header in place of --columns");
  }
  const HeaderIndex names(std::vector<std::string_view>(columns.begin(), columns.end()));
  const auto is_name = [&](std::string_view cell) { return names.Contains(cell); };
  if (std::ranges::none_of(row.cells, is_name) || std::ranges::any_of(row.cells, IsNumber))
    return absl::OkStatus();
  return AtLine(row.line, "this is a header, but --columns is for a file without one");
}

}  // namespace

arrow::csv::ParseOptions CsvDialect::Options() const {
  arrow::csv::ParseOptions options;
  options.delimiter = separator.size() == 1 ? separator[0] : kUnitSeparator;
  // A long separator is chosen so that no cell needs quotes, and quotes are then only text.
  options.quoting = separator.size() <= 1;
  return options;
}

void CsvDialect::Prepare(std::string_view lines, std::string& out) const {
  if (separator.size() > 1) {
    out += absl::StrReplaceAll(lines, {{separator, std::string_view(&kUnitSeparator, 1)}});
  } else if (separator != " ") {
    out += lines;
  } else {
    bool is_quoted = false;
    for (const char c : lines) {
      const bool ends_line = c == '\n' || c == '\r';
      if (c == ' ' && !is_quoted && (out.empty() || absl::ascii_isspace(out.back()))) continue;
      if (ends_line && out.ends_with(' ')) out.pop_back();
      is_quoted = !ends_line && is_quoted != (c == '"');
      out += c;
    }
  }
}

absl::StatusOr<CsvLayout> FindCsvLayout(std::string_view text, const TextOptions& options) {
  const bool has_header = options.columns.empty();
  LARDER_ASSIGN_OR_RETURN(const Record first,
                          has_header ? FindHeader(text, options) : FindFirstRow(text, options));
  LARDER_RETURN_IF_ERROR(has_header ? CheckTitles(text, first)
                                    : CheckIsNoHeader(first, options.columns));
  CsvLayout layout = {first.dialect, has_header ? first.cells : options.columns};
  layout.header_cells = layout.names.size();
  while (Trimmed(layout.names.back()).empty()) layout.names.pop_back();
  if (layout.header_cells > kMaxColumns)
    return AtLine(first.line, absl::StrCat("more than the limit of ", kMaxColumns, " columns"));

  std::string_view rest = text;
  for (; has_header && layout.line < first.line + first.lines; ++layout.line) TakeLine(rest);
  layout.offset = text.size() - rest.size();
  const Record row = FirstRecord(rest, layout.line, layout.dialect);
  const bool fits = row.cells.size() >= layout.names.size() && row.cells.size() <= kMaxColumns &&
                    row.IsBlankFrom(layout.header_cells);
  layout.record_cells = fits ? row.cells.size() : layout.header_cells;
  return layout;
}

}  // namespace larder
