#include "flow/io/formats/json/json_record.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

class Parser final : public JsonRecordParser, private JsonVisitor {
 public:
  absl::Status Parse(std::string_view object, NewFields new_fields) override {
    std::ranges::fill(cells_, "");
    std::ranges::fill(kinds_, CellKind::kAbsent);
    late_fields_.clear();
    new_fields_ = new_fields;
    key_.reset();
    depth_ = 0;
    inner_objects_ = 0;
    return walker_->Walk(object, *this);
  }

  const std::vector<std::string>& columns() const override { return columns_; }
  TextRecord record() const override {
    return {.cells = cells_, .kinds = kinds_, .lists = lists_, .late_fields = late_fields_};
  }

 private:
  // Starts a field of the record. The keys of inner objects are not reported.
  absl::Status OnKey(std::string_view key) override {
    key_ = key;
    column_ = ColumnOf(key);
    if (columns_.size() > kMaxColumns)
      return FieldError(absl::StrCat("more than the limit of ", kMaxColumns, " fields"));
    list_ = column_.has_value() ? &lists_[*column_] : &ignored_;
    list_->Clear();
    return absl::OkStatus();
  }

  absl::Status OnScalar(Scalar kind, std::string_view text) override {
    if (kind == Scalar::kInvalid) return FieldError(Quoted(text) + " is not a JSON value");
    if (depth_ == 1) {
      if (kind == Scalar::kNull) return EndField(CellKind::kNull, "");
      return EndField(kind == Scalar::kString ? CellKind::kText : CellKind::kNumberOrBool, text);
    }
    if (kind == Scalar::kNull) {
      list_->SetFault("holds null; Larder fills in no missing value");
    } else if (inner_objects_ == 0) {
      list_->Add(text);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Action> OnOpen(Container kind) override {
    if (depth_++ == 0) return Action::kEnter;
    if (kind == Container::kArray) {
      list_->Open();
    } else {
      list_->SetFault("holds an object");
      ++inner_objects_;
    }
    return Action::kEnterWithoutKeys;
  }

  absl::Status OnClose(Container kind, std::string_view source) override {
    if (--depth_ == 0) return absl::OkStatus();
    if (kind == Container::kArray) {
      list_->Close();
    } else {
      --inner_objects_;
    }
    if (depth_ > 1) return absl::OkStatus();
    return EndField(kind == Container::kArray ? CellKind::kList : CellKind::kObject,
                    absl::StripTrailingAsciiWhitespace(source));
  }

  absl::Status OnSyntaxError(std::string_view cause, std::string_view /*parser_message*/) override {
    return absl::InvalidArgumentError(
        absl::StrCat("malformed JSON",
                     key_.has_value() ? " in or after field " + Quoted(*key_) : "", ": ", cause));
  }

  absl::Status EndField(CellKind kind, std::string_view text) {
    if (!column_.has_value()) {
      late_fields_.push_back(key_.value_or(""));
      return absl::OkStatus();
    }
    if (kinds_[*column_] != CellKind::kAbsent) return FieldError("is given twice");
    kinds_[*column_] = kind;
    cells_[*column_] = text;
    likely_column_ = *column_ + 1;
    return absl::OkStatus();
  }

  absl::Status FieldError(std::string_view cause) const {
    return Annotate(absl::InvalidArgumentError(cause), "field " + Quoted(key_.value_or("")));
  }

  std::optional<size_t> ColumnOf(std::string_view key) {
    if (likely_column_ < columns_.size() && columns_[likely_column_] == key) return likely_column_;
    if (const auto found = positions_.find(key); found != positions_.end()) return found->second;
    if (new_fields_ == NewFields::kAreIgnored) return std::nullopt;
    positions_.emplace(key, columns_.size());
    columns_.emplace_back(key);
    cells_.emplace_back();
    kinds_.push_back(CellKind::kAbsent);
    lists_.emplace_back();
    return columns_.size() - 1;
  }

  const std::unique_ptr<JsonWalker> walker_ = JsonWalker::Create(JsonWalker::Syntax::kLenient);
  std::vector<std::string> columns_;
  absl::flat_hash_map<std::string, size_t> positions_;
  size_t likely_column_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<CellKind> kinds_;
  std::vector<NestedList> lists_;
  std::vector<std::string_view> late_fields_;
  NestedList ignored_;  // Takes the items of a field that has no column.

  // The state of the walk through the current record.
  NewFields new_fields_ = NewFields::kAreIgnored;
  std::optional<std::string_view> key_;  // The latest field's name.
  std::optional<size_t> column_;         // The latest field's column, if it has one.
  NestedList* list_ = &ignored_;         // Takes the latest field's items.
  int depth_ = 0;                        // Open lists and objects, including the record itself.
  int inner_objects_ = 0;                // Open objects other than the record.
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
  // Most readers parse a number as a double first, and rounding twice can give a neighbouring
  // float.
  double read = 0;
  std::from_chars(out.data() + start, out.data() + out.size(), read);
  if (static_cast<float>(read) != value) {
    out.resize(start);
    AppendNumber(DType::kFloat64, &value, out);
  }
}

}  // namespace

std::unique_ptr<JsonRecordParser> JsonRecordParser::Create() { return std::make_unique<Parser>(); }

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
