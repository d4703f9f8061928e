#include "flow/io/formats/json_record.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"
#include "simdjson.h"

namespace larder {
namespace {

using Value = simdjson::ondemand::value;

bool TakeDigits(std::string_view& text) {
  const size_t count = std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
  text.remove_prefix(count);
  return count > 0;
}

struct Cell {
  CellKind kind = CellKind::kAbsent;
  std::string_view text;
};

// Checks all of `value`, and adds what lists hold to `list`. `depth` counts the lists and objects
// around it within its field.
absl::Status ReadValue(Value value, int depth, NestedList& list, Cell& cell) {
  const std::string_view token = absl::StripTrailingAsciiWhitespace(value.raw_json_token());
  if (token == "[") {
    list.Open();
    for (Value item : value.get_array()) {
      LARDER_RETURN_IF_ERROR(ReadValue(item, depth + 1, list, cell));
      if (cell.kind == CellKind::kNull) list.Spoil("holds null; Larder fills in no missing value");
      if (cell.kind == CellKind::kText || cell.kind == CellKind::kNumberOrBool) list.Add(cell.text);
    }
    list.Close();
    cell.kind = CellKind::kList;
  } else if (token == "{") {
    list.Spoil("holds an object");
    for (simdjson::ondemand::field field : value.get_object()) {
      LARDER_RETURN_IF_ERROR(ReadValue(field.value(), depth + 1, list, cell));
    }
    cell.kind = CellKind::kObject;
  } else {
    if (token.starts_with('"')) {
      cell = {CellKind::kText, value.get_string(/*allow_replacement=*/true).value()};
    } else if (IsJsonNumber(token) || token == "true" || token == "false") {
      cell = {CellKind::kNumberOrBool, token};
    } else if (token == "null") {
      cell = {CellKind::kNull, ""};
    } else {
      return absl::InvalidArgumentError(absl::StrCat(Quoted(token), " is not a JSON value"));
    }
    return absl::OkStatus();
  }
  if (depth == 0) {
    const char* const end = value.current_location().value();
    cell.text = absl::StripTrailingAsciiWhitespace(std::string_view(token.data(), end));
  }
  return absl::OkStatus();
}

std::string_view CauseOf(simdjson::error_code error) {
  if (error == simdjson::UTF8_ERROR) return "the text is not UTF-8; save the file as UTF-8";
  if (error == simdjson::UNESCAPED_CHARS) return "a string holds a tab or a control character";
  if (error == simdjson::STRING_ERROR) return "a string holds a bad escape";
  return "a comma, colon, bracket or double quote is missing or out of place";
}

class Parser final : public JsonRecordParser {
 public:
  absl::Status Parse(std::string_view object, NewFields new_fields) override {
    std::ranges::fill(cells_, "");
    std::ranges::fill(kinds_, CellKind::kAbsent);
    late_fields_.clear();
    padded_.assign(object).append(simdjson::SIMDJSON_PADDING, ' ');
    std::optional<std::string_view> key;
    try {
      simdjson::ondemand::document document =
          parser_.iterate(padded_.data(), object.size(), padded_.size());
      for (simdjson::ondemand::field field : document.get_object()) {
        key = field.unescaped_key(/*allow_replacement=*/true).value();
        const absl::Status status = ReadField(*key, field.value(), new_fields);
        if (!status.ok()) return Annotate(status, absl::StrCat("field ", Quoted(*key)));
      }
      return absl::OkStatus();
    } catch (const simdjson::simdjson_error& error) {
      return absl::InvalidArgumentError(absl::StrCat(
          "malformed JSON", key.has_value() ? " in or after field " + Quoted(*key) : "", ": ",
          CauseOf(error.error())));
    }
  }

  const std::vector<std::string>& columns() const override { return columns_; }
  TextRecord record() const override {
    return {.cells = cells_, .kinds = kinds_, .lists = lists_, .late_fields = late_fields_};
  }

 private:
  absl::Status ReadField(std::string_view key, Value value, NewFields new_fields) {
    const std::optional<size_t> column = ColumnOf(key, new_fields);
    if (columns_.size() > kMaxColumns) {
      return absl::InvalidArgumentError(
          absl::StrCat("more than the limit of ", kMaxColumns, " fields"));
    }
    NestedList& list = column.has_value() ? lists_[*column] : ignored_;
    list.Clear();
    Cell cell;
    LARDER_RETURN_IF_ERROR(ReadValue(value, 0, list, cell));
    if (!column.has_value()) {
      late_fields_.push_back(key);
      return absl::OkStatus();
    }
    if (kinds_[*column] != CellKind::kAbsent) return absl::InvalidArgumentError("is given twice");
    kinds_[*column] = cell.kind;
    cells_[*column] = cell.text;
    likely_column_ = *column + 1;
    return absl::OkStatus();
  }

  std::optional<size_t> ColumnOf(std::string_view key, NewFields new_fields) {
    if (likely_column_ < columns_.size() && columns_[likely_column_] == key) return likely_column_;
    if (const auto found = positions_.find(key); found != positions_.end()) return found->second;
    if (new_fields == NewFields::kAreIgnored) return std::nullopt;
    positions_.emplace(key, columns_.size());
    columns_.emplace_back(key);
    cells_.emplace_back();
    kinds_.push_back(CellKind::kAbsent);
    lists_.emplace_back();
    return columns_.size() - 1;
  }

  simdjson::ondemand::parser parser_;
  std::string padded_;
  std::vector<std::string> columns_;
  absl::flat_hash_map<std::string, size_t> positions_;
  size_t likely_column_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<CellKind> kinds_;
  std::vector<NestedList> lists_;
  std::vector<std::string_view> late_fields_;
  NestedList ignored_;
};

void AppendFloat(DType type, const void* element, std::string& out) {
  const auto value = static_cast<double>(LoadNumber(type, element));
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? R"("NaN")" : value > 0 ? R"("Infinity")" : R"("-Infinity")";
    return;
  }
  if (value == 0) {
    // Readers take "-0" for an integer, and drop its sign.
    out += std::signbit(value) ? "-0.0" : "0.0";
    return;
  }
  const size_t start = out.size();
  AppendNumber(type, element, out);
  if (type == DType::kFloat64) return;
  // Most readers go by way of a double, and rounding twice can lead to a neighbouring float.
  double read = 0;
  std::from_chars(out.data() + start, out.data() + out.size(), read);
  if (static_cast<float>(read) != value) {
    out.resize(start);
    AppendNumber(DType::kFloat64, &value, out);
  }
}

}  // namespace

std::unique_ptr<JsonRecordParser> JsonRecordParser::Create() { return std::make_unique<Parser>(); }

bool IsJsonNumber(std::string_view text) {
  if (text == "NaN") return true;
  absl::ConsumePrefix(&text, "-");
  if (!absl::ConsumePrefix(&text, "0") && !TakeDigits(text)) return text == "Infinity";
  if (absl::ConsumePrefix(&text, ".") && !TakeDigits(text)) return false;
  if (absl::ConsumePrefix(&text, "e") || absl::ConsumePrefix(&text, "E")) {
    if (!absl::ConsumePrefix(&text, "-")) absl::ConsumePrefix(&text, "+");
    if (!TakeDigits(text)) return false;
  }
  return text.empty();
}

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

std::string JsonString(std::string_view text) {
  if (!IsUtf8(text)) return JsonString(Printable(text));
  std::string out = "\"";
  for (const char c : text) {
    if (static_cast<uint8_t>(c) < ' ') {
      absl::StrAppend(&out, "\\u", absl::Hex(c, absl::kZeroPad4));
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  return out += '"';
}

bool AppendJsonElement(DType type, const void* element, std::string& out) {
  if (IsFloatingPoint(type)) {
    AppendFloat(type, element, out);
  } else if (type == DType::kBool) {
    out += *static_cast<const char*>(element) != 0 ? "true" : "false";
  } else if (type != DType::kString) {
    AppendNumber(type, element, out);
  } else if (const auto& text = *static_cast<const std::string*>(element); IsUtf8(text)) {
    out += JsonString(text);
  } else {
    return false;
  }
  return true;
}

}  // namespace larder
