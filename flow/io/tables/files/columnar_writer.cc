// Writes Parquet, and Arrow's IPC files and streams.

#include <utility>

#include "arrow/array.h"
#include "arrow/array/builder_binary.h"
#include "arrow/compute/cast.h"
#include "arrow/compute/exec.h"
#include "arrow/ipc/writer.h"
#include "arrow/util/byte_size.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/formats.h"
#include "parquet/arrow/writer.h"

namespace larder {
namespace {

using Type = std::shared_ptr<arrow::DataType>;

// Spark reads no float16, and Arrow cannot decode a dictionary of views, as Polars writes. With
// `decodes`, dictionaries give way to their values.
Type WrittenType(const Type& type, TableFormat format, bool decodes) {
  if (type->id() == arrow::Type::HALF_FLOAT && format == TableFormat::kParquet)
    return arrow::float32();
  if (type->id() == arrow::Type::DICTIONARY) {
    const auto& given = static_cast<const arrow::DictionaryType&>(*type);
    const Type values = given.value_type()->id() == arrow::Type::STRING_VIEW ? arrow::large_utf8()
                                                                             : given.value_type();
    return decodes ? values : arrow::dictionary(given.index_type(), values, given.ordered());
  }
  if (type->num_fields() != 1) return type;
  const auto item = type->field(0)->WithType(WrittenType(type->field(0)->type(), format, decodes));
  if (type->id() == arrow::Type::FIXED_SIZE_LIST)
    return arrow::fixed_size_list(item,
                                  static_cast<const arrow::FixedSizeListType&>(*type).list_size());
  if (type->id() == arrow::Type::LARGE_LIST) return arrow::large_list(item);
  return type->id() == arrow::Type::LIST ? arrow::list(item) : type;
}

std::shared_ptr<arrow::Array> PlainTextOf(const arrow::LargeStringArray& json) {
  arrow::LargeStringBuilder text(ArrowPool());
  for (int64_t row = 0; row < json.length(); ++row) {
    const std::string_view cell = json.GetView(row);
    Check(cell.empty() ? text.AppendNull() : text.Append(PlainTextOfJson(cell)));
  }
  return Take(text.Finish());
}

class ColumnarWriter final : public FormatWriter {
 public:
  ColumnarWriter(const TableOutput& output, const arrow::Schema& given,
                 std::shared_ptr<arrow::io::OutputStream> stream) {
    arrow::FieldVector fields;
    for (const std::shared_ptr<arrow::Field>& field : given.fields()) {
      is_json_.push_back(output.schema.children[fields.size()].metadata == kJsonColumnMetadata);
      coded_types_.push_back(WrittenType(field->type(), output.format, /*decodes=*/false));
      // An Arrow file cannot change a dictionary between its batches.
      const bool decodes = output.format == TableFormat::kArrowFile;
      fields.push_back((is_json_.back() ? field->RemoveMetadata() : field)
                           ->WithType(WrittenType(field->type(), output.format, decodes)));
    }
    schema_ = arrow::schema(std::move(fields));
    const arrow::ipc::IpcWriteOptions options = {.memory_pool = ArrowPool(), .use_threads = false};
    if (output.format == TableFormat::kParquet) {
      OpenParquet(output.first_tensor, std::move(stream));
    } else if (output.format == TableFormat::kArrowFile) {
      ipc_ = Take(arrow::ipc::MakeFileWriter(std::move(stream), schema_, options));
    } else {
      ipc_ = Take(arrow::ipc::MakeStreamWriter(std::move(stream), schema_, options));
    }
  }

  absl::Status Write(const arrow::RecordBatch& rows) override {
    // A row group is held in memory until it ends.
    constexpr int64_t kRowGroupBytes = int64_t{16} << 20;
    arrow::compute::ExecContext context(ArrowPool());
    arrow::ArrayVector columns = rows.columns();
    for (int i = 0; i < rows.num_columns(); ++i) {
      std::shared_ptr<arrow::Array>& column = columns[i];
      const Type& type = schema_->field(i)->type();
      if (is_json_[i]) column = PlainTextOf(static_cast<const arrow::LargeStringArray&>(*column));
      for (const Type& next : {coded_types_[i], type}) {
        if (!column->type()->Equals(next))
          column = Take(
              arrow::compute::Cast(*column, next, arrow::compute::CastOptions::Safe(), &context));
      }
      if (type->id() == arrow::Type::LARGE_STRING && !column->ValidateFull().ok()) {
        return absl::InvalidArgumentError("column '" + rows.column_name(i) +
                                          "' is not UTF-8; save the input as UTF-8, or write CSV");
      }
    }
    const auto batch = arrow::RecordBatch::Make(schema_, rows.num_rows(), std::move(columns));
    if (parquet_ != nullptr && group_bytes_ >= kRowGroupBytes) {
      Check(parquet_->NewBufferedRowGroup());
      group_bytes_ = 0;
    }
    group_bytes_ +=
        arrow::util::ReferencedBufferSize(*batch).ValueOr(arrow::util::TotalBufferSize(*batch));
    Check(ipc_ != nullptr ? ipc_->WriteRecordBatch(*batch) : parquet_->WriteRecordBatch(*batch));
    return absl::OkStatus();
  }

  void Finish() override { Check(ipc_ != nullptr ? ipc_->Close() : parquet_->Close()); }

 private:
  void OpenParquet(size_t first_tensor, std::shared_ptr<arrow::io::OutputStream> stream) {
    parquet::WriterProperties::Builder pages;
    pages.memory_pool(ArrowPool())->compression(arrow::Compression::SNAPPY)->enable_page_checksum();
    // Scores hardly ever repeat.
    pages.disable_dictionary();
    parquet::ArrowWriterProperties::Builder types;
    for (int i = 0; i < static_cast<int>(first_tensor); ++i) {
      const arrow::Field& kept = *schema_->field(i);
      pages.enable_dictionary(kept.name());
      // Spark reads nanoseconds only in this older form.
      if (kept.type()->id() == arrow::Type::TIMESTAMP &&
          static_cast<const arrow::TimestampType&>(*kept.type()).unit() == arrow::TimeUnit::NANO)
        types.enable_deprecated_int96_timestamps();
    }
    parquet_ = Take(parquet::arrow::FileWriter::Open(*schema_, ArrowPool(), std::move(stream),
                                                     pages.build(), types.store_schema()->build()));
  }

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<bool> is_json_;
  std::vector<Type> coded_types_;
  std::unique_ptr<parquet::arrow::FileWriter> parquet_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> ipc_;
  int64_t group_bytes_ = 0;
};

}  // namespace

std::unique_ptr<FormatWriter> CreateColumnarWriter(
    const TableOutput& output, const arrow::Schema& schema,
    std::shared_ptr<arrow::io::OutputStream> stream) {
  return std::make_unique<ColumnarWriter>(output, schema, std::move(stream));
}

}  // namespace larder
