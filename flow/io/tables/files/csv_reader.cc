// Arrow's parser splits the records. This file gives each its line, and passes over blank ones.

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/csv/parser.h"
#include "base/status.h"
#include "flow/io/formats/arrow/builders.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/csv_layout.h"
#include "flow/io/tables/files/formats.h"
#include "flow/io/tables/files/lines.h"

namespace larder {
namespace {

using arrow::csv::BlockParser;
using arrow::csv::InvalidRow;

class CsvReader final : public FormatReader {
 public:
  CsvReader(std::unique_ptr<TextInput> input, CsvLayout layout, const TextOptions& options)
      : input_(std::move(input)),
        layout_(std::move(layout)),
        options_(layout_.dialect.Options()),
        has_header_(options.columns.empty()),
        line_(layout_.line) {
    input_->Consume(layout_.offset);
    std::vector<TypedArray> columns;
    for (const std::string& name : layout_.names)
      columns.push_back(Named(name, ArrayOfStrings({})));
    // Spreadsheets that write "1.234" for a whole number separate the cells in one of these ways.
    const std::string& separator = layout_.dialect.separator;
    info_ = {.schema = ArrayOfStructs(std::move(columns), 0).field,
             .is_text = true,
             .trusts_point = !absl::StrContains("\t;|", separator)};
    takes_empty_rows_ = options.takes_empty_rows(info_.Header());
    options_.invalid_row_handler = [this](const InvalidRow& row) {
      misfits_.push_back(row);
      return arrow::csv::InvalidRowResult::Skip;
    };
  }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& columns) override {
    for (size_t passed = 0; passed + pending_.size() <= kMaxTextRecordBytes;) {
      LARDER_RETURN_IF_ERROR(ReadLines());
      if (pending_.empty() && input_->at_end()) return std::nullopt;
      // The parser is faster if it need not look for quotes.
      arrow::csv::ParseOptions options = options_;
      options.quoting &= absl::StrContains(pending_, '"');
      BlockParser parser(ArrowPool(), options, static_cast<int>(layout_.record_cells), -1,
                         static_cast<int>(pending_.size() / layout_.record_cells + 1));
      uint32_t size = 0;
      Check(parser.Parse(pending_, &size));
      if (size == 0 && input_->at_end() && input_->text().empty())
        return AtLine(line_, "a quote is not closed");
      LARDER_ASSIGN_OR_RETURN(
          const std::vector<int64_t> lines,
          LinesOfRows(parser, std::string_view(pending_).substr(0, size), options.quoting));
      pending_.erase(0, size);
      passed += size;
      TableBlock block = BlockOf(parser, lines, columns);
      if (!block.lines.empty()) return block;
    }
    return TooLong();
  }

 private:
  static constexpr int64_t kPassedOver = 0;

  absl::Status TooLong() const {
    return AtLine(line_, absl::StrCat("no record ends within the limit of ",
                                      kMaxTextRecordBytes >> 20, " MiB, or a quote is not closed"));
  }

  // Moves whole lines to `pending_`. That at least doubles it, so a long record takes linear time.
  absl::Status ReadLines() {
    constexpr size_t kLeastBytes = size_t{1} << 17;
    for (size_t bytes = std::max(kLeastBytes, pending_.size());; bytes *= 2) {
      LARDER_RETURN_IF_ERROR(input_->ReadAtLeast(bytes));
      std::string_view text = input_->text();
      const bool is_last = input_->at_end() && text.size() <= 2 * bytes;
      if (!is_last) {
        // A line ending may have up to three bytes, which must stay together.
        const size_t end = text.find_last_of("\r\n", std::min(2 * bytes, text.size() - 3));
        if (end == text.npos && bytes > kMaxTextRecordBytes / 2) return TooLong();
        if (end == text.npos) continue;
        std::string_view rest = text.substr(end);
        TakeLine(rest);
        text.remove_suffix(rest.size());
      }
      layout_.dialect.Prepare(text, pending_);
      if (is_last && !text.empty() && !text.ends_with('\n'))
        layout_.dialect.Prepare("\n", pending_);
      input_->Consume(text.size());
      return absl::OkStatus();
    }
  }

  // Returns the line of each of the parser's rows, which it made of `text`, or kPassedOver.
  absl::StatusOr<std::vector<int64_t>> LinesOfRows(const BlockParser& parser, std::string_view text,
                                                   bool has_quotes) {
    const std::vector<RowFacts> facts = FactsOfRows(parser, has_quotes);
    std::vector<int64_t> lines;
    const bool has_one_column = layout_.record_cells == 1;
    const std::string blanks = {options_.delimiter, ' ', '\t', has_one_column ? ' ' : '"'};
    for (; !text.empty(); ++line_) {
      const std::string_view line = TakeLine(text);
      const bool is_blank = line.find_first_not_of(blanks) == line.npos;
      if (has_one_column && is_blank && blank_line_ == 0) blank_line_ = line_;
      if (has_one_column && !is_blank && blank_line_ != 0) {
        return AtLine(
            blank_line_,
            R"(in a file of one column a blank line may be an empty cell; remove it, or write "")");
      }
      if (line.empty()) continue;
      if (!misfits_.empty() && misfits_.front().text.data() == line.data()) {
        if (!is_blank || misfits_.front().text.size() > line.size())
          return RefuseCells(misfits_.front().actual_columns);
        misfits_.pop_front();
        continue;
      }
      const RowFacts& row = facts.at(lines.size());
      if (row.has_surplus) return RefuseCells(layout_.record_cells);
      if (row.hides_records) {
        return AtLine(line_,
                      "a quoted cell has whole records in it, so its quotes may be stray; "
                      "if they are text, double them within quotes, or use JSON Lines");
      }
      const bool is_row =
          !is_blank || row.line_endings > 0 || (takes_empty_rows_ && !has_one_column);
      lines.push_back(is_row ? line_ : kPassedOver);
      for (int64_t i = 0; i < row.line_endings; ++i, ++line_) TakeLine(text);
    }
    return lines;
  }

  struct RowFacts {
    int64_t line_endings = 0;  // Within quotes.
    bool has_surplus = false;  // A cell beyond the header's is not blank.
    bool hides_records = false;
  };

  std::vector<RowFacts> FactsOfRows(const BlockParser& parser, bool has_quotes) const {
    // Many programs write tabs and bars without ever quoting, so that a cell may start with a quote
    // and swallow the lines up to the next one. Those lines have a record's number of separators.
    const bool may_be_stray = options_.delimiter == '\t' || options_.delimiter == '|';
    std::vector<RowFacts> facts(parser.num_rows());
    for (size_t i = has_quotes ? 0 : layout_.header_cells; i < layout_.record_cells; ++i) {
      ForEachCell(parser, i, [&](size_t row, std::string_view cell, bool is_quoted) {
        facts[row].has_surplus |= i >= layout_.header_cells && !Trimmed(cell).empty();
        const int64_t endings = is_quoted ? CountLineEndings(cell) : 0;
        facts[row].line_endings += endings;
        facts[row].hides_records |=
            may_be_stray && endings > 0 &&
            std::ranges::count(cell, options_.delimiter) >= parser.num_cols() - 1;
      });
    }
    return facts;
  }

  absl::Status RefuseCells(size_t count) const {
    const bool is_usual =
        count == layout_.record_cells || layout_.record_cells == layout_.header_cells;
    const size_t expected = is_usual ? layout_.header_cells : layout_.record_cells;
    const std::string_view authority = has_header_ ? "the header has " : "--columns names ";
    const std::string counts = absl::StrCat(count, count == 1 ? " cell" : " cells", " where ",
                                            is_usual ? authority : "the first row has ", expected);
    if (line_ == layout_.line && (count == 1 || (!has_header_ && count < expected)))
      return AtLine(line_, counts + "; --separator says what divides the cells");
    if (count < layout_.names.size())
      return AtLine(line_,
                    absl::StrCat(counts, "; column ", Quoted(layout_.names[count]), " is missing"));
    return AtLine(line_, counts +
                             "; every column needs a name, and a cell that contains the "
                             "separator needs quotes");
  }

  static PackedStrings CellsOf(const BlockParser& parser, size_t column,
                               const std::vector<int64_t>& lines) {
    // Copying a fixed number of bytes spares a branch on each cell's length, which is hard to
    // predict.
    constexpr size_t kUsualBytes = 16;
    const char* parsed_end = nullptr;
    size_t bytes = 0;
    ForEachCell(parser, column, [&](size_t, std::string_view cell, bool) {
      parsed_end = cell.end();
      bytes += cell.size();
    });
    PackedStrings cells = {std::vector<int64_t>(lines.size() + 1),
                           std::string(bytes + kUsualBytes, '\0')};
    int64_t* offset = cells.offsets.data();
    char* const text = cells.text.data();
    ForEachCell(parser, column, [&](size_t row, std::string_view cell, bool) {
      if (lines[row] == kPassedOver) return;
      if (cell.size() <= kUsualBytes && parsed_end - cell.data() >= int64_t{kUsualBytes}) {
        std::memcpy(text + *offset, cell.data(), kUsualBytes);
      } else {
        cell.copy(text + *offset, cell.size());
      }
      offset[1] = *offset + std::ssize(cell);
      ++offset;
    });
    cells.offsets.resize(offset + 1 - cells.offsets.data());
    return cells;
  }

  TableBlock BlockOf(const BlockParser& parser, const std::vector<int64_t>& lines,
                     const std::set<size_t>& columns) const {
    TableBlock block = {.lines = lines, .fraction_read = input_->fraction_read()};
    std::erase(block.lines, kPassedOver);
    const auto rows = std::ssize(block.lines);
    block.rows = {.length = rows, .buffers = {nullptr}};
    block.rows.children.resize(layout_.names.size(), {.length = rows});
    for (const size_t column : columns)
      block.rows.children[column] = ArrayOfStrings(CellsOf(parser, column, lines)).data;
    return block;
  }

  const std::unique_ptr<TextInput> input_;
  const CsvLayout layout_;
  arrow::csv::ParseOptions options_;
  const bool has_header_;
  bool takes_empty_rows_ = false;

  std::string pending_;  // Whole lines, prepared for the parser.
  int64_t line_;         // The first of those.
  std::deque<InvalidRow> misfits_;
  int64_t blank_line_ = 0;  // In a file of one column.
};

}  // namespace

absl::StatusOr<std::unique_ptr<FormatReader>> OpenCsv(std::unique_ptr<TextInput> input,
                                                      const TextOptions& options) {
  LARDER_ASSIGN_OR_RETURN(CsvLayout layout, FindCsvLayout(input->text(), options));
  return std::make_unique<CsvReader>(std::move(input), std::move(layout), options);
}

}  // namespace larder
