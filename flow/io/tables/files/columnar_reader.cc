// Reads Parquet, and Arrow's IPC files and streams.

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "arrow/array/array_base.h"
#include "arrow/array/concatenate.h"
#include "arrow/c/bridge.h"
#include "arrow/chunked_array.h"
#include "arrow/ipc/reader.h"
#include "arrow/util/key_value_metadata.h"
#include "flow/io/formats/arrow/exchange.h"
#include "flow/io/tables/files/arrow_calls.h"
#include "flow/io/tables/files/arrow_types.h"
#include "flow/io/tables/files/formats.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/size_statistics.h"
#include "simdjson.h"

namespace larder {
namespace {

// pandas gives each part's categories the narrowest index that holds them. A wider one is the same
// in all parts, and can count the categories of them all.
ArrowType WithWideIndices(const ArrowType& type) {
  return WithLeaves(type, [](const ArrowType& leaf) {
    if (leaf->id() != arrow::Type::DICTIONARY || leaf->bit_width() >= 32) return leaf;
    const auto& narrow = static_cast<const arrow::DictionaryType&>(*leaf);
    return arrow::dictionary(arrow::int32(), narrow.value_type(), narrow.ordered());
  });
}

// pandas describes an index of evenly spaced numbers in its metadata, and stores no column for it.
std::string RangeIndexOf(const arrow::Schema& schema) {
  if (schema.metadata() == nullptr) return "";
  const simdjson::padded_string pandas(schema.metadata()->Get("pandas").ValueOr(""));
  simdjson::dom::parser parser;
  std::string_view name;
  const bool has_name =
      parser.parse(pandas).at_pointer("/index_columns/0/name").get(name) == simdjson::SUCCESS;
  return has_name ? std::string(name) : "";
}

// Arrow walks a schema by recursion, so a deep one would overflow the stack.
void CheckDepth(const parquet::schema::Node& node, int depth) {
  constexpr int kMaxDepth = 100;
  if (depth > kMaxDepth)
    Check(arrow::Status::Invalid("it nests deeper than the limit of ", kMaxDepth));
  if (!node.is_group()) return;
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  for (int i = 0; i < group.field_count(); ++i) CheckDepth(*group.field(i), depth + 1);
}

class ColumnarReader : public FormatReader {
 protected:
  void SetSchema(const arrow::Schema& schema) {
    fields_ = schema.fields();
    for (auto& field : fields_) field = field->WithType(WithWideIndices(field->type()));
    ArrowSchema exported;
    Check(arrow::ExportSchema(arrow::Schema(fields_, schema.metadata()), &exported));
    info_.schema = ImportArrow(exported);
    // Only the JSON reader may mark a column so.
    for (ArrowField& column : info_.schema.children) {
      if (column.metadata == kJsonColumnMetadata) column.metadata.clear();
    }
    info_.range_index = RangeIndexOf(schema);
  }

  // `arrays` has an array for each of `columns`. A file may hold any bytes, so each is checked.
  TableBlock BlockOf(int64_t rows, const std::set<size_t>& columns,
                     const arrow::ArrayVector& arrays, double fraction_read) const {
    TableBlock block = {.rows = {.length = rows, .buffers = {nullptr}},
                        .fraction_read = fraction_read};
    block.rows.children.resize(info_.schema.children.size(), {.length = rows});
    for (auto array = arrays.begin(); const size_t column : columns) {
      Check((*array)->length() == rows ? (*array)->ValidateFull()
                                       : arrow::Status::Invalid("a column lacks some rows"));
      ArrowArray exported;
      Check(arrow::ExportArray(*CastTo(fields_[column]->type(), *array++), &exported));
      block.rows.children[column] = ImportArrow(exported);
    }
    return block;
  }

 private:
  arrow::FieldVector fields_;
};

class ParquetReader final : public ColumnarReader {
 public:
  explicit ParquetReader(std::shared_ptr<arrow::io::RandomAccessFile> file) {
    // Pages are read as they are needed, so that memory does not depend on a row group's size.
    parquet::ReaderProperties pages(ArrowPool());
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    // This bounds the schema, which is parsed by recursion, and Parquet numbers no more row groups.
    pages.set_thrift_container_size_limit(1 << 15);
    parquet::ArrowReaderProperties types;
    types.set_pre_buffer(false);
    types.set_arrow_extensions_enabled(false);
    // Spark's timestamps can lie beyond the years that nanoseconds reach.
    types.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::FileReaderBuilder builder;
    Check(builder.Open(std::move(file), pages));
    CheckDepth(*builder.raw_reader()->metadata()->schema()->group_node(), 0);
    file_ = Take(builder.memory_pool(ArrowPool())->properties(types)->Build());
    metadata_ = file_->parquet_reader()->metadata();
    std::shared_ptr<arrow::Schema> schema;
    Check(file_->GetSchema(&schema));
    SetSchema(*schema);
    for (size_t i = 0; i < info_.schema.children.size(); ++i) {
      const int leaf = file_->manifest().schema_fields[i].column_index;
      if (leaf >= 0 && metadata_->schema()->Column(leaf)->physical_type() == parquet::Type::INT96 &&
          info_.schema.children[i].format == "tsu:")
        info_.schema.children[i].format += "UTC";
    }
    info_.rows = metadata_->num_rows();
  }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& columns) override {
    for (const size_t column : columns) {
      if (!readers_.contains(column))
        Check(file_->GetColumn(static_cast<int>(column), &readers_[column]));
    }
    while (rows_left_ <= 0 && next_group_ < metadata_->num_row_groups()) StartGroup();
    if (rows_left_ <= 0) {
      if (rows_read_ == metadata_->num_rows()) return std::nullopt;
      return absl::DataLossError("is damaged: its row groups do not add up to its rows");
    }
    const int64_t rows = std::min(rows_left_, block_rows_);
    arrow::ArrayVector arrays;
    for (const auto& [column, reader] : readers_) {
      std::shared_ptr<arrow::ChunkedArray> chunks;
      Check(reader->NextBatch(rows, &chunks));
      arrays.push_back(chunks->num_chunks() == 1
                           ? chunks->chunk(0)
                           : Take(arrow::Concatenate(chunks->chunks(), ArrowPool())));
    }
    rows_left_ -= rows;
    rows_read_ += rows;
    return BlockOf(rows, columns, arrays,
                   static_cast<double>(rows_read_) / static_cast<double>(metadata_->num_rows()));
  }

 private:
  // Chooses how many rows to decode at a time, from the sizes that the group declares.
  void StartGroup() {
    constexpr double kBlockBytes = 4 << 20;
    constexpr double kMaxBlockRows = 8192;
    const std::unique_ptr<parquet::RowGroupMetaData> group = metadata_->RowGroup(next_group_++);
    rows_left_ = group->num_rows();
    double bytes = 1;
    for (const auto& [column, reader] : readers_)
      bytes += BytesOf(file_->manifest().schema_fields[column], *group);
    const double rows = kBlockBytes * static_cast<double>(rows_left_) / std::max(bytes, 1.0);
    block_rows_ = std::bit_floor(static_cast<uint32_t>(std::clamp(rows, 1.0, kMaxBlockRows)));
  }

  static double BytesOf(const parquet::arrow::SchemaField& field,
                        const parquet::RowGroupMetaData& group) {
    double bytes = 0;
    for (const parquet::arrow::SchemaField& child : field.children) bytes += BytesOf(child, group);
    if (!field.is_leaf()) return bytes;
    const auto chunk = group.ColumnChunk(field.column_index);
    const auto sizes = chunk->size_statistics();
    const bool is_spelled_out =
        sizes != nullptr && !arrow::is_dictionary(field.field->type()->id());
    const int64_t text = is_spelled_out ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
    return std::max({static_cast<double>(chunk->total_uncompressed_size()),
                     static_cast<double>(text),
                     static_cast<double>(chunk->num_values()) * sizeof(int64_t)});
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::map<size_t, std::unique_ptr<parquet::arrow::ColumnReader>> readers_;
  int next_group_ = 0;
  int64_t rows_left_ = 0;  // In the current row group.
  int64_t block_rows_ = 0;
  int64_t rows_read_ = 0;
};

arrow::ipc::IpcReadOptions IpcOptions(const std::set<size_t>& columns = {}) {
  return {.memory_pool = ArrowPool(),
          .included_fields = std::vector<int>(columns.begin(), columns.end()),
          .use_threads = false};
}

class ArrowFileReader final : public ColumnarReader {
 public:
  explicit ArrowFileReader(std::shared_ptr<arrow::io::RandomAccessFile> file)
      : file_(std::move(file)) {
    SetSchema(*Take(arrow::ipc::RecordBatchFileReader::Open(file_, IpcOptions()))->schema());
  }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& columns) override {
    if (next_ == 0)
      reader_ = Take(arrow::ipc::RecordBatchFileReader::Open(file_, IpcOptions(columns)));
    if (next_ == reader_->num_record_batches()) return std::nullopt;
    const std::shared_ptr<arrow::RecordBatch> batch = Take(reader_->ReadRecordBatch(next_++));
    Check(batch->Validate());
    return BlockOf(batch->num_rows(), columns, batch->columns(),
                   static_cast<double>(next_) / reader_->num_record_batches());
  }

 private:
  const std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  int next_ = 0;
};

class ArrowStreamReader final : public ColumnarReader {
 public:
  explicit ArrowStreamReader(std::shared_ptr<ByteInput> stream)
      : stream_(std::move(stream)),
        reader_(Take(arrow::ipc::RecordBatchStreamReader::Open(stream_, IpcOptions()))) {
    SetSchema(*reader_->schema());
  }

  absl::StatusOr<std::optional<TableBlock>> Next(const std::set<size_t>& columns) override {
    const std::shared_ptr<arrow::RecordBatch> batch = Take(reader_->Next());
    if (batch == nullptr) return std::nullopt;
    Check(batch->Validate());
    arrow::ArrayVector arrays;
    for (const size_t column : columns) arrays.push_back(batch->column(static_cast<int>(column)));
    return BlockOf(batch->num_rows(), columns, arrays, stream_->fraction_read());
  }

 private:
  const std::shared_ptr<ByteInput> stream_;
  const std::shared_ptr<arrow::RecordBatchReader> reader_;
};

}  // namespace

std::unique_ptr<FormatReader> OpenParquet(std::shared_ptr<arrow::io::RandomAccessFile> file) {
  return std::make_unique<ParquetReader>(std::move(file));
}

std::unique_ptr<FormatReader> OpenArrowFile(std::shared_ptr<arrow::io::RandomAccessFile> file) {
  return std::make_unique<ArrowFileReader>(std::move(file));
}

std::unique_ptr<FormatReader> OpenArrowStream(std::shared_ptr<ByteInput> stream) {
  return std::make_unique<ArrowStreamReader>(std::move(stream));
}

}  // namespace larder
