#include "flow/io/batches/text/csv_sink.h"

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/csv/csv_record.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"
#include "flow/io/formats/text_output.h"

namespace larder {
namespace {

int64_t RowWidth(const Tensor& rows) {
  int64_t width = 1;
  for (size_t axis = 1; axis < rows.shape().size(); ++axis) width *= rows.shape()[axis];
  return width;
}

// Whether a spreadsheet may run the cell as a formula. Some spreadsheets drop leading spaces first.
bool LooksLikeFormula(std::string_view cell) {
  const size_t first = cell.find_first_not_of(' ');
  return first != cell.npos && absl::StrContains("=+-@\t\r", cell[first]) && !IsNumber(cell);
}

class CsvSink final : public BatchSink {
 public:
  CsvSink(std::string path, TextOutput file, std::vector<TensorSpec> specs,
          std::vector<std::string> kept_columns, char separator)
      : path_(std::move(path)),
        file_(std::move(file)),
        separator_(separator),
        specs_(std::move(specs)),
        kept_columns_(std::move(kept_columns)) {}

  absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) override {
    LARDER_RETURN_IF_ERROR(Annotate(CheckShapes(batch, outputs), path_));
    for (int64_t row = 0; row < batch.rows; ++row) {
      AppendKeptCells(batch.kept, row);
      for (size_t i = 0; i < outputs.size(); ++i) AppendElements(outputs[i], widths_[i], row);
      text_.back() = '\n';
      if (text_.size() >= kSinkBufferBytes) LARDER_RETURN_IF_ERROR(Flush());
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    LARDER_RETURN_IF_ERROR(Flush());
    return file_.Commit();
  }

 private:
  // The first batch decides the header.
  absl::Status CheckShapes(const Batch& batch, absl::Span<const Tensor> outputs) {
    const bool first = widths_.empty();
    for (size_t i = 0; i < outputs.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(const Tensor rows, AsRows(specs_[i], outputs[i], batch.rows));
      if (first) widths_.push_back(RowWidth(rows));
      if (widths_[i] != RowWidth(rows)) {
        return absl::FailedPreconditionError(absl::StrCat(
            "output ", Quoted(specs_[i].name), " changes from ", widths_[i], " to ", RowWidth(rows),
            " columns at row ", batch.first_row, "; give every sequence the same length"));
      }
    }
    return first ? AppendHeader() : absl::OkStatus();
  }

  absl::Status AppendHeader() {
    std::vector<std::string> names = kept_columns_;
    for (size_t i = 0; i < specs_.size(); ++i) {
      const std::string& name = specs_[i].name;
      for (int64_t column = 0; column < widths_[i]; ++column) {
        names.push_back(widths_[i] == 1 ? name : absl::StrCat(name, "_", column));
      }
    }
    if (names.empty())
      return absl::FailedPreconditionError("the outputs have no elements to write");
    LARDER_RETURN_IF_ERROR(CheckDistinctColumns(names));
    for (const std::string& name : names) {
      AppendText(name);
      text_ += separator_;
    }
    text_.back() = '\n';
    return absl::OkStatus();
  }

  void AppendKeptCells(const PackedCells& kept, int64_t row) {
    const size_t first = row * kept_columns_.size();
    for (size_t cell = first; cell < first + kept_columns_.size(); ++cell) {
      AppendText(kept[cell]);
      text_ += separator_;
    }
  }

  void AppendElements(const Tensor& output, int64_t width, int64_t row) {
    const size_t size = SizeOf(output.type());
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      if (output.type() == DType::kString) {
        AppendText(static_cast<const std::string*>(output.data())[i]);
      } else {
        AppendNumber(output.type(), static_cast<const std::byte*>(output.data()) + i * size, text_);
      }
      text_ += separator_;
    }
  }

  // Text comes from the author of the input or the model, and must not run as a formula on the
  // machine of whoever opens the output.
  void AppendText(std::string_view cell) {
    if (LooksLikeFormula(cell)) {
      AppendCsvCell(absl::StrCat("'", cell), separator_, text_);
    } else {
      AppendCsvCell(cell, separator_, text_);
    }
  }

  absl::Status Flush() {
    LARDER_RETURN_IF_ERROR(file_.Append(text_));
    text_.clear();
    return absl::OkStatus();
  }

  std::string path_;
  TextOutput file_;
  char separator_;
  std::vector<TensorSpec> specs_;
  std::vector<std::string> kept_columns_;
  std::vector<int64_t> widths_;
  std::string text_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchSink>> CreateCsvSink(const std::string& path,
                                                         std::vector<TensorSpec> outputs,
                                                         std::vector<std::string> kept_columns,
                                                         char separator) {
  LARDER_ASSIGN_OR_RETURN(TextOutput file, TextOutput::Create(path));
  return std::make_unique<CsvSink>(path, std::move(file), std::move(outputs),
                                   std::move(kept_columns), separator);
}

}  // namespace larder
