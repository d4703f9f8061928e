// Writes CSV and JSON Lines. Arrow's own CSV writer would quote every string, and writes no lists.

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "arrow/array.h"
#include "arrow/extension_type.h"
#include "arrow/scalar.h"
#include "base/status.h"
#include "flow/io/formats/json/json_text.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/formats.h"

namespace larder {
namespace {

using arrow::Array;

// In the order of Arrow's type ids, from UINT8 to DOUBLE.
constexpr std::array kNumberTypes = {
    DType::kUint8,  DType::kInt8,  DType::kUint16,  DType::kInt16,   DType::kUint32, DType::kInt32,
    DType::kUint64, DType::kInt64, DType::kFloat16, DType::kFloat32, DType::kFloat64};
static_assert(arrow::Type::DOUBLE - arrow::Type::UINT8 + 1 == kNumberTypes.size());

// One value of an array.
struct Cell {
  // Looks through a dictionary or an extension type.
  Cell(const Array& values, int64_t position) : array(&values), at(position) {
    if (values.type_id() == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionArray&>(values);
      array = extension.storage().get();
      is_uuid = extension.extension_type()->extension_name() == "arrow.uuid";
    }
    if (values.type_id() != arrow::Type::DICTIONARY || values.IsNull(position)) return;
    const auto& indices = static_cast<const arrow::DictionaryArray&>(values);
    array = indices.dictionary().get();
    at = indices.GetValueIndex(position);
  }

  template <typename Lists, typename Visit>
  bool VisitItemsAs(Visit visit) const {
    const auto& lists = static_cast<const Lists&>(*array);
    for (int64_t i = 0; i < lists.value_length(at); ++i)
      visit(Cell(*lists.values(), lists.value_offset(at) + i));
    return true;
  }

  // Returns false if the value is no list.
  template <typename Visit>
  bool VisitItems(Visit visit) const {
    const arrow::Type::type type = array->type_id();
    if (type == arrow::Type::FIXED_SIZE_LIST) return VisitItemsAs<arrow::FixedSizeListArray>(visit);
    if (type == arrow::Type::LARGE_LIST) return VisitItemsAs<arrow::LargeListArray>(visit);
    return (type == arrow::Type::LIST || type == arrow::Type::MAP) &&
           VisitItemsAs<arrow::ListArray>(visit);
  }

  // Returns false unless the value is a number or a boolean.
  template <typename Visit>
  bool VisitNumber(Visit visit) const {
    if (array->type_id() == arrow::Type::BOOL) {
      const bool value = static_cast<const arrow::BooleanArray&>(*array).Value(at);
      visit(DType::kBool, &value);
      return true;
    }
    const size_t index = array->type_id() - arrow::Type::UINT8;
    if (index >= kNumberTypes.size()) return false;
    const auto size = static_cast<int64_t>(SizeOf(kNumberTypes[index]));
    visit(kNumberTypes[index], array->data()->GetValues<char>(1, (array->offset() + at) * size));
    return true;
  }

  // Arrow spells dates, times and decimals.
  std::string Text() const {
    if (is_uuid) {
      std::string digits = absl::BytesToHexString(
          static_cast<const arrow::FixedSizeBinaryArray&>(*array).GetView(at));
      for (const size_t dash : {8, 13, 18, 23}) digits.insert(dash, "-");
      return digits;
    }
    if (arrow::is_large_binary_like(array->type_id()))
      return static_cast<const arrow::LargeBinaryArray&>(*array).GetString(at);
    if (arrow::is_binary_like(array->type_id()))
      return static_cast<const arrow::BinaryArray&>(*array).GetString(at);
    if (arrow::is_binary_view_like(array->type_id()))
      return static_cast<const arrow::BinaryViewArray&>(*array).GetString(at);
    return Take(array->GetScalar(at))->ToString();
  }

  const Array* array;
  int64_t at;
  bool is_uuid = false;
};

// Clears `is_utf8` for a string that is not.
void AppendJson(const Cell& cell, bool& is_utf8, std::string& out) {
  const auto close = [&](size_t begin, char open, char end) {
    if (out.size() == begin) out += open;
    out[begin] = open;
    out += end;
  };
  const size_t begin = out.size();
  if (cell.array->IsNull(cell.at)) {
    out += "null";
  } else if (cell.array->type_id() == arrow::Type::STRUCT) {
    const auto& structs = static_cast<const arrow::StructArray&>(*cell.array);
    for (int i = 0; i < structs.num_fields(); ++i) {
      absl::StrAppend(&out, ",", JsonString(structs.type()->field(i)->name()), ":");
      AppendJson(Cell(*structs.field(i), cell.at), is_utf8, out);
    }
    close(begin, '{', '}');
  } else if (cell.VisitItems([&](const Cell& item) { AppendJson(item, is_utf8, out += ','); })) {
    close(begin, '[', ']');
  } else if (!cell.VisitNumber(
                 [&](DType type, const void* number) { AppendJsonElement(type, number, out); })) {
    const std::string text = cell.Text();
    is_utf8 &= IsUtf8(text);
    out += JsonString(text);
  }
}

class TextWriter final : public FormatWriter {
 public:
  TextWriter(const TableOutput& output, std::shared_ptr<arrow::io::OutputStream> stream)
      : columns_(output.schema.children),
        first_tensor_(output.first_tensor),
        is_json_(output.format == TableFormat::kJsonLines),
        separator_(output.format == TableFormat::kTsv ? '\t' : ','),
        stream_(std::move(stream)) {
    for (const ArrowField& column : columns_) keys_.push_back(JsonString(column.name) + ":");
  }

  absl::Status Write(const arrow::RecordBatch& rows) override {
    constexpr size_t kBufferBytes = size_t{1} << 18;
    const arrow::ArrayVector& arrays = rows.columns();
    if (!is_json_ && widths_.empty()) LARDER_RETURN_IF_ERROR(AppendHeader(rows));
    for (int64_t row = 0; row < rows.num_rows(); ++row, ++rows_written_) {
      if (is_json_) text_ += '{';
      for (size_t i = 0; i < arrays.size(); ++i) {
        const Cell cell(*arrays[i], row);
        LARDER_RETURN_IF_ERROR(is_json_ ? AppendField(i, cell) : AppendCells(i, cell));
      }
      if (is_json_) text_.insert(text_.size() - 1, "}");
      text_.back() = '\n';
      if (text_.size() >= kBufferBytes) Finish();
    }
    return absl::OkStatus();
  }

  void Finish() override {
    Check(stream_->Write(text_));
    text_.clear();
  }

 private:
  bool HoldsJson(size_t column) const { return columns_[column].metadata == kJsonColumnMetadata; }

  absl::Status AppendField(size_t column, const Cell& cell) {
    text_ += keys_[column];
    bool is_utf8 = true;
    if (HoldsJson(column)) {
      // JSON has line breaks only between its tokens.
      const std::string value = cell.Text();
      text_ += value.empty() ? "null" : absl::StrReplaceAll(value, {{"\n", ""}, {"\r", ""}});
    } else {
      AppendJson(cell, is_utf8, text_);
    }
    text_ += ',';
    if (is_utf8) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("row ", rows_written_, ": column ", Quoted(columns_[column].name),
                     " is not UTF-8, as JSON needs; save the input as UTF-8, or write CSV"));
  }

  // The first rows decide how many columns a tensor takes. Without rows, its type does.
  static int64_t WidthOf(const Array& array, bool has_rows) {
    if (has_rows) return CountLeaves(Cell(array, 0));
    int64_t width = 1;
    for (const arrow::DataType* type = array.type().get(); type->num_fields() == 1;
         type = type->field(0)->type().get()) {
      if (type->id() == arrow::Type::FIXED_SIZE_LIST)
        width *= static_cast<const arrow::FixedSizeListType*>(type)->list_size();
    }
    return width;
  }

  static int64_t CountLeaves(const Cell& cell) {
    int64_t count = 0;
    return cell.VisitItems([&](const Cell& item) { count += CountLeaves(item); }) ? count : 1;
  }

  absl::Status AppendHeader(const arrow::RecordBatch& rows) {
    std::set<std::string> names;
    for (size_t i = 0; i < columns_.size(); ++i) {
      widths_.push_back(i < first_tensor_ ? 1 : WidthOf(*rows.columns()[i], rows.num_rows() > 0));
      for (int64_t part = 0; part < widths_[i]; ++part) {
        const std::string& name = columns_[i].name;
        const auto [entry, is_new] =
            names.insert(widths_[i] == 1 ? name : absl::StrCat(name, "_", part));
        if (!is_new)
          return absl::InvalidArgumentError("two columns would be named " + Quoted(*entry));
        AppendText(*entry);
      }
    }
    if (names.empty())
      return absl::FailedPreconditionError("the outputs have no elements to write");
    text_.back() = '\n';
    return absl::OkStatus();
  }

  absl::Status AppendCells(size_t column, const Cell& cell) {
    if (HoldsJson(column)) {
      AppendText(PlainTextOfJson(cell.Text()));
      return absl::OkStatus();
    }
    const int64_t width = AppendValue(cell, /*is_spread=*/column >= first_tensor_);
    if (width == widths_[column]) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("output ", Quoted(columns_[column].name), " changes from ", widths_[column],
                     " to ", width, " columns at row ", rows_written_,
                     "; give every sequence the same length, or write Parquet or JSON Lines"));
  }

  // Returns the number of cells.
  int64_t AppendValue(const Cell& cell, bool is_spread) {
    int64_t width = 0;
    if (is_spread && cell.VisitItems([&](const Cell& item) { width += AppendValue(item, true); }))
      return width;
    if (cell.array->IsNull(cell.at) || cell.VisitNumber([&](DType type, const void* number) {
          AppendNumber(type, number, text_);
        })) {
      text_ += separator_;
    } else if (cell.array->num_fields() == 0) {
      AppendText(cell.Text());
    } else {
      std::string json;
      bool is_utf8 = true;
      AppendJson(cell, is_utf8, json);
      AppendText(std::move(json));
    }
    return 1;
  }

  // Text comes from the author of the input or the model, and must not run as a formula on the
  // machine of whoever opens the output. Some spreadsheets drop leading spaces first.
  void AppendText(std::string cell) {
    const size_t first = cell.find_first_not_of(' ');
    if (first != cell.npos && absl::StrContains("=+-@\t\r", cell[first]) && !IsNumber(cell))
      cell.insert(0, "'");
    if (std::ranges::any_of(
            cell, [&](char c) { return c == separator_ || c == '"' || c == '\r' || c == '\n'; }) ||
        (cell.empty() && columns_.size() == 1))
      cell = absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
    (text_ += cell) += separator_;
  }

  const std::vector<ArrowField> columns_;
  const size_t first_tensor_;
  const bool is_json_;
  const char separator_;
  const std::shared_ptr<arrow::io::OutputStream> stream_;
  std::vector<std::string> keys_;
  std::vector<int64_t> widths_;
  std::string text_;
  int64_t rows_written_ = 0;
};

}  // namespace

std::unique_ptr<FormatWriter> CreateTextWriter(const TableOutput& output,
                                               std::shared_ptr<arrow::io::OutputStream> stream) {
  return std::make_unique<TextWriter>(output, std::move(stream));
}

}  // namespace larder
