// Writes Parquet, and Arrow's IPC files and streams.

#include <algorithm>
#include <utility>

#include "arrow/array.h"
#include "arrow/array/builder_binary.h"
#include "arrow/compute/api_vector.h"
#include "arrow/datum.h"
#include "arrow/ipc/writer.h"
#include "arrow/util/byte_size.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/arrow_types.h"
#include "flow/io/tables/files/formats.h"
#include "parquet/arrow/writer.h"

namespace larder {
namespace {

// Spark reads no float16, and Arrow cannot decode a dictionary of views, as Polars writes. With
// `decodes`, dictionaries give way to their values.
ArrowType WrittenType(const ArrowType& type, TableFormat format, bool decodes) {
  return WithLeaves(type, [&](const ArrowType& leaf) {
    if (leaf->id() == arrow::Type::HALF_FLOAT && format == TableFormat::kParquet)
      return arrow::float32();
    if (leaf->id() != arrow::Type::DICTIONARY) return leaf;
    const auto& given = static_cast<const arrow::DictionaryType&>(*leaf);
    const ArrowType values = given.value_type()->id() == arrow::Type::STRING_VIEW
                                 ? arrow::large_utf8()
                                 : given.value_type();
    return decodes ? values : arrow::dictionary(given.index_type(), values, given.ordered());
  });
}

// Each row group of Parquet holds its dictionary anew, so a large one is cut down to the values in
// use. That would change the meaning of an ordered one.
std::shared_ptr<arrow::Array> WithSmallDictionary(const std::shared_ptr<arrow::Array>& column) {
  constexpr int64_t kMaxValues = 1 << 12;
  if (column->type_id() != arrow::Type::DICTIONARY) return column;
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*column);
  if (coded.dictionary()->length() <= kMaxValues || coded.dict_type()->ordered()) return column;
  const auto values = CastTo(coded.dict_type()->value_type(), column);
  return CastTo(column->type(), Take(arrow::compute::DictionaryEncode(values)).make_array());
}

// Spark reads nanoseconds only as INT96. That form has no zone or unit, and Arrow uses it for all
// of a file's timestamps or for none.
bool SuitsInt96(const arrow::FieldVector& fields) {
  return std::ranges::all_of(fields, [](const std::shared_ptr<arrow::Field>& field) {
    const arrow::DataType& type = *field->type();
    return type.id() == arrow::Type::TIMESTAMP
               ? type.Equals(arrow::timestamp(arrow::TimeUnit::NANO))
               : SuitsInt96(type.fields());
  });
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
    arrow::ArrayVector columns = rows.columns();
    for (int i = 0; i < rows.num_columns(); ++i) {
      std::shared_ptr<arrow::Array>& column = columns[i];
      const ArrowType& type = schema_->field(i)->type();
      if (is_json_[i]) column = PlainTextOf(static_cast<const arrow::LargeStringArray&>(*column));
      column = CastTo(type, CastTo(coded_types_[i], column));
      if (parquet_ != nullptr) column = WithSmallDictionary(column);
      // Arrow would write such a file, but cannot read it.
      if (parquet_ != nullptr && type->id() == arrow::Type::FIXED_SIZE_LIST &&
          column->null_count() > 0) {
        return absl::InvalidArgumentError(
            "column '" + rows.column_name(i) +
            "' has nulls among lists of a fixed size; write Arrow or JSON Lines instead");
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
    for (int i = 0; i < static_cast<int>(first_tensor); ++i)
      pages.enable_dictionary(schema_->field(i)->name());
    if (SuitsInt96(schema_->fields())) types.enable_deprecated_int96_timestamps();
    parquet_ = Take(parquet::arrow::FileWriter::Open(*schema_, ArrowPool(), std::move(stream),
                                                     pages.build(), types.store_schema()->build()));
  }

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<bool> is_json_;
  std::vector<ArrowType> coded_types_;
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
