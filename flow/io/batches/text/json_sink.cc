#include "flow/io/batches/text/json_sink.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/json/json_record.h"
#include "flow/io/formats/json/json_walker.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_output.h"

namespace larder {
namespace {

bool HasOneElementInARow(const TensorSpec& spec) {
  return spec.axes.empty() || std::all_of(spec.axes.begin() + 1, spec.axes.end(),
                                          [](const AxisSpec& axis) { return axis.size == 1; });
}

// The position of the next element to write in one output of a batch.
struct Cursor {
  DType type;
  const std::byte* next;
  Shape row_shape;
};

class JsonSink final : public BatchSink {
 public:
  JsonSink(std::string path, TextOutput file, std::vector<TensorSpec> specs,
           std::vector<std::string> keys)
      : path_(std::move(path)),
        file_(std::move(file)),
        specs_(std::move(specs)),
        keys_(std::move(keys)) {}

  absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) override {
    std::vector<Cursor> cursors;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const absl::StatusOr<Tensor> rows = AsRows(specs_[i], outputs[i], batch.rows);
      if (!rows.ok()) return Annotate(rows.status(), path_);
      Shape row_shape(rows->shape().begin() + 1, rows->shape().end());
      if (HasOneElementInARow(specs_[i]) && rows->element_count() == batch.rows) row_shape.clear();
      cursors.push_back({rows->type(), static_cast<const std::byte*>(rows->data()), row_shape});
    }
    for (int64_t row = 0; row < batch.rows; ++row) {
      LARDER_RETURN_IF_ERROR(AppendRow(batch, row, cursors));
      if (text_.size() < kSinkBufferBytes) continue;
      LARDER_RETURN_IF_ERROR(file_.Append(text_));
      text_.clear();
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    LARDER_RETURN_IF_ERROR(file_.Append(text_));
    return file_.Commit();
  }

 private:
  absl::Status AppendRow(const Batch& batch, int64_t row, std::vector<Cursor>& cursors) {
    const size_t kept = keys_.size() - cursors.size();
    text_ += '{';
    for (size_t i = 0; i < keys_.size(); ++i) {
      absl::StrAppend(&text_, i == 0 ? "" : ",", keys_[i], ":");
      if (i < kept ? AppendKept(batch.kept, row * kept + i) : AppendAxis(cursors[i - kept], 0)) {
        continue;
      }
      return absl::InvalidArgumentError(
          absl::StrCat(path_, ": ", Printable(keys_[i]), " is not UTF-8, as JSON needs, for ",
                       batch.lines.empty() ? absl::StrCat("row ", batch.RowInInput(row))
                                           : absl::StrCat("line ", batch.lines[row]),
                       " of the input; save that as UTF-8, or write CSV"));
    }
    text_ += "}\n";
    return absl::OkStatus();
  }

  // AppendKept and AppendAxis return false for a string that is not UTF-8.
  bool AppendKept(const PackedCells& kept, size_t index) {
    const std::string_view cell = kept[index];
    if (kept.kinds[index] == CellKind::kText) {
      text_ += JsonString(cell);
      return IsUtf8(cell);
    }
    // Line breaks can be dropped, because JSON has them only between tokens.
    std::ranges::copy_if(cell.empty() ? "null" : cell, std::back_inserter(text_),
                         [](char c) { return c != '\n' && c != '\r'; });
    return true;
  }

  bool AppendAxis(Cursor& cursor, size_t axis) {
    if (axis == cursor.row_shape.size()) {
      const std::byte* const element = cursor.next;
      cursor.next += SizeOf(cursor.type);
      return AppendJsonElement(cursor.type, element, text_);
    }
    text_ += '[';
    for (int64_t i = 0; i < cursor.row_shape[axis]; ++i) {
      if (i > 0) text_ += ',';
      if (!AppendAxis(cursor, axis + 1)) return false;
    }
    text_ += ']';
    return true;
  }

  std::string path_;
  TextOutput file_;
  std::vector<TensorSpec> specs_;
  std::vector<std::string> keys_;  // Already quoted and escaped.
  std::string text_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSink>> CreateJsonSink(
    const std::string& path, std::vector<TensorSpec> outputs,
    const std::vector<std::string>& kept_columns) {
  std::vector<std::string> keys = kept_columns;
  for (const TensorSpec& output : outputs) keys.push_back(output.name);
  LARDER_RETURN_IF_ERROR(Annotate(CheckDistinctColumns(keys), path));
  for (std::string& key : keys) key = JsonString(key);
  LARDER_ASSIGN_OR_RETURN(TextOutput file, TextOutput::Create(path));
  return std::make_unique<JsonSink>(path, std::move(file), std::move(outputs), std::move(keys));
}

}  // namespace larder
