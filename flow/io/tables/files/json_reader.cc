// Each field becomes a column of JSON values as they were written, so that a number is converted
// once, straight to its input's type. Arrow's own reader would guess a type from the first block.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/arrow/builders.h"
#include "flow/io/formats/json/json_text.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/files/formats.h"
#include "flow/io/tables/files/json_framer.h"
#include "flow/io/tables/files/lines.h"

namespace larder {
namespace {

// The name as a column's would be matched, without any number after an underscore.
std::string FamilyOf(std::string_view field) {
  std::string name = NormalizedName(field);
  const size_t stem = name.find_last_not_of("0123456789") + 1;
  if (stem > 0 && name[stem - 1] == '_') name.resize(stem);
  return name;
}

class JsonReader final : public FormatReader, private JsonVisitor {
 public:
  JsonReader(std::unique_ptr<TextInput> input, TextOptions options)
      : input_(std::move(input)), options_(std::move(options)) {}

  // Some writers leave out a field that is null, so the columns are those of the first records.
  // Next() reports any fault in these but the first.
  absl::Status LearnColumns() {
    size_t size = 0;
    LARDER_RETURN_IF_ERROR(FindRecord(size));
    if (size == 0) return Error("the file is empty, or holds no record");
    JsonFramer ahead = framer_;
    std::string_view rest = input_->text().substr(0, std::max(size, kHeaderSearchBytes));
    LARDER_RETURN_IF_ERROR(Parse(rest.substr(0, size)));
    for (int count = 1; count < kMaxHeaderLine; ++count) {
      rest.remove_prefix(size);
      rest.remove_prefix(ahead.SkipGap(rest));
      if (!rest.starts_with('{') || ahead.Frame(rest, size) != JsonFramer::Result::kRecord ||
          !Parse(rest.substr(0, size)).ok())
        break;
    }
    std::vector<TypedArray> fields;
    for (const Column& column : columns_) {
      fields.push_back(Named(column.name, ArrayOfStrings({})));
      fields.back().field.metadata = kJsonColumnMetadata;
    }
    info_ = {.schema = ArrayOfStructs(std::move(fields), 0).field, .is_text = true};
    framer_ = before_record_;
    line_ = 0;
    is_learning_ = false;
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& selected) override {
    constexpr size_t kBlockBytes = size_t{1} << 18;
    for (const size_t column : selected) {
      columns_[column].cells.emplace();
      families_.insert(FamilyOf(columns_[column].name));
    }
    TableBlock block;
    bool shares_lines = false;
    for (size_t bytes = 0, size = 0; bytes < kBlockBytes; bytes += size) {
      const int64_t last_line = line_;
      LARDER_RETURN_IF_ERROR(FindRecord(size));
      if (size == 0) break;
      LARDER_RETURN_IF_ERROR(Parse(input_->text().substr(0, size)));
      input_->Consume(size);
      for (const size_t column : selected) columns_[column].cells->Add("");
      shares_lines |= line_ == last_line;
      block.lines.push_back(line_);
    }
    const auto rows = std::ssize(block.lines);
    if (rows == 0) return std::nullopt;
    if (shares_lines) block.lines.clear();
    block.fraction_read = input_->fraction_read();
    block.rows = {.length = rows, .buffers = {nullptr}};
    for (Column& column : columns_) {
      block.rows.children.push_back(column.cells.has_value()
                                        ? ArrayOfStrings(*std::move(column.cells)).data
                                        : ArrowData{.length = rows});
    }
    return block;
  }

 private:
  struct Column {
    std::string name;
    std::optional<PackedStrings> cells;  // Only if the column is selected.
    int64_t last_record = 0;
  };

  absl::Status Error(std::string_view cause) const { return AtLine(line_, cause); }

  // Moves to the next record, and sets `size` to its size, or to 0 at the end.
  absl::Status FindRecord(size_t& size) {
    // Enough for a byte order mark, and for a message to quote.
    constexpr size_t kLookaheadBytes = 64;
    size_t gap = 0;
    do {
      LARDER_RETURN_IF_ERROR(input_->ReadAtLeast(kLookaheadBytes));
      input_->Consume(size = framer_.SkipGap(input_->text()));
    } while (size > 0 && (gap += size) <= kMaxTextRecordBytes);
    line_ = framer_.line();
    before_record_ = framer_;
    const std::string_view text = input_->text();
    if (text.empty())
      return framer_.in_array() ? Error("the file ends inside its array of records")
                                : absl::OkStatus();
    if (size == 0 && !text.starts_with('{')) {
      return Error(absl::StrCat(Quoted(text.substr(0, text.find_first_of("\r\n"))),
                                R"( is no record; write a JSON object for each row: {"name": 1})"));
    }
    using enum JsonFramer::Result;
    while (gap + size <= kMaxTextRecordBytes) {
      size = input_->text().size();
      const JsonFramer::Result result = framer_.Frame(input_->text(), size);
      if (result == kRecord && size <= kMaxTextRecordBytes) return absl::OkStatus();
      if (result == kUnclosedString) return Error("a string is not closed on its line");
      if (result == kTooDeep) {
        return Error(absl::StrCat("a field nests deeper than the limit of ", kMaxNesting,
                                  ", or a bracket is not closed"));
      }
      if (input_->at_end() && result != kRecord)
        return Error("the record is cut short: a bracket is not closed");
      LARDER_RETURN_IF_ERROR(input_->ReadAtLeast(std::min(2 * size, kMaxTextRecordBytes) + 1));
    }
    return Error(absl::StrCat("no record ends within the limit of ", kMaxTextRecordBytes >> 20,
                              " MiB, or a bracket is not closed"));
  }

  absl::Status Parse(std::string_view record) {
    ++record_;
    next_column_ = 0;
    is_inside_ = false;
    key_.reset();
    return walker_->Walk(record, *this);
  }

  // For a field that first occurs after the columns were chosen.
  bool MayLeaveOut(std::string_view key) {
    if (left_out_.contains(key)) return true;
    if (left_out_.size() < kMaxColumns) left_out_.emplace(key);
    const HeaderIndex field({&key, 1});
    const auto is_field = [&](const std::string& name) { return field.Contains(name); };
    return !families_.contains(FamilyOf(key)) &&
           std::ranges::none_of(options_.wanted(field), is_field);
  }

  absl::Status OnKey(std::string_view key) override {
    key_ = key;
    cells_ = nullptr;
    if (next_column_ >= columns_.size() || columns_[next_column_].name != key) {
      const auto found = positions_.find(key);
      if (found == positions_.end() && !is_learning_) {
        if (MayLeaveOut(key)) return absl::OkStatus();
        return FieldError(
            absl::StrCat("would be left out, as the first ", kMaxHeaderLine, " records lack it"));
      }
      if (found == positions_.end() && columns_.size() == kMaxColumns)
        return FieldError(absl::StrCat("exceeds the limit of ", kMaxColumns, " fields"));
      next_column_ = positions_.try_emplace(key, columns_.size()).first->second;
      if (next_column_ == columns_.size()) columns_.push_back({std::string(key)});
    }
    Column& column = columns_[next_column_++];
    if (column.cells.has_value()) cells_ = &column.cells->text;
    const bool is_repeated = std::exchange(column.last_record, record_) == record_;
    return is_repeated && cells_ != nullptr ? FieldError("is given twice") : absl::OkStatus();
  }

  absl::Status OnScalar(Scalar kind, std::string_view text) override {
    if (kind == Scalar::kInvalid)
      return FieldError(absl::StrCat("holds ", Quoted(text), ", which is not JSON"));
    if (cells_ == nullptr || kind == Scalar::kNull) return absl::OkStatus();
    if (kind == Scalar::kString)
      *cells_ += JsonString(text);
    else
      *cells_ += text;
    return absl::OkStatus();
  }

  absl::StatusOr<Action> OnOpen(Container /*kind*/) override {
    is_in_value_ = std::exchange(is_inside_, true);
    return is_in_value_ ? Action::kSkip : Action::kEnter;
  }

  absl::Status OnClose(Container /*kind*/, std::string_view source) override {
    if (std::exchange(is_in_value_, false) && cells_ != nullptr)
      *cells_ += absl::StripTrailingAsciiWhitespace(source);
    return absl::OkStatus();
  }

  absl::Status OnSyntaxError(std::string_view cause, std::string_view /*parser_message*/) override {
    return Error(absl::StrCat("malformed JSON",
                              key_.has_value() ? " in or after field " + Quoted(*key_) : "", ": ",
                              cause));
  }

  absl::Status FieldError(std::string_view cause) const {
    return Error(absl::StrCat("field ", Quoted(key_.value_or("")), " ", cause));
  }

  const std::unique_ptr<TextInput> input_;
  const TextOptions options_;
  const std::unique_ptr<JsonWalker> walker_ = JsonWalker::Create(JsonWalker::Syntax::kLenient);
  JsonFramer framer_;
  JsonFramer before_record_;
  std::vector<Column> columns_;
  absl::flat_hash_map<std::string, size_t> positions_;
  std::set<std::string> families_;  // Of the selected columns.
  std::set<std::string, std::less<>> left_out_;
  bool is_learning_ = true;

  // The state of the walk through the current record.
  int64_t line_ = 0;
  int64_t record_ = 0;
  size_t next_column_ = 0;  // Most records have their fields in one order.
  std::optional<std::string_view> key_;
  std::string* cells_ = nullptr;  // Takes the current field's value, unless it is null.
  bool is_inside_ = false;
  bool is_in_value_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FormatReader>> OpenJson(std::unique_ptr<TextInput> input,
                                                       const TextOptions& options) {
  auto reader = std::make_unique<JsonReader>(std::move(input), options);
  LARDER_RETURN_IF_ERROR(reader->LearnColumns());
  return reader;
}

std::string PlainTextOfJson(std::string_view cell) {
  return cell.starts_with('"') ? UnquoteJson(cell).value_or("") : std::string(cell);
}

}  // namespace larder
