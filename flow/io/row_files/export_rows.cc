#include "flow/io/row_files/export_rows.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/new_folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/arrow/builders.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/io/formats/npy/npy_names.h"
#include "flow/io/formats/text.h"
#include "flow/io/row_files/parquet_rows.h"
#include "flow/io/tables/table.h"
#include "ps/store/converted_store.h"

namespace larder {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKeysFolder = "keys";
constexpr std::string_view kStateFolder = "state";

// One array of an export, which holds either the ids or one part of each record: the row or its
// optimizer state.
struct Column {
  absl::StatusOr<Tensor> Allocate(int64_t rows) const {
    return Tensor::Allocate(type, width ? Shape{rows, *width} : Shape{rows});
  }

  void Copy(absl::Span<const ps::RowRef> block, const Tensor& to) const {
    const size_t size = width.value_or(1) * SizeOf(type);
    auto* next = static_cast<std::byte*>(to.data());
    for (const ps::RowRef& row : block)
      next = std::copy_n(width ? row.data + offset : reinterpret_cast<const std::byte*>(&row.id),
                         size, next);
  }

  std::string_view subfolder;
  DType type;
  std::optional<int64_t> width;  // Empty for the ids.
  size_t offset = 0;
};

// NumPy has no type for bfloat16 or quantised rows, so those are exported as float32.
std::shared_ptr<ps::RowStore> InNumPyType(const std::shared_ptr<ps::RowStore>& table) {
  const RowFormat& format = table->schema().type;
  return format == DType::kFloat16 ? table : ps::ConvertRows(table, format.value_type());
}

// The rows, then any ids, then any state.
std::vector<Column> ColumnsOf(const ps::TableSchema& schema) {
  std::vector<Column> columns = {{"", schema.type.element_type(), schema.width}};
  if (schema.keyed) columns.push_back({kKeysFolder, DType::kInt64});
  if (schema.state_width > 0)
    columns.push_back({kStateFolder, DType::kFloat32, schema.state_width, schema.row_size()});
  return columns;
}

absl::Status WriteTable(ps::RowStore& table, const fs::path& folder, ExportProgress progress,
                        int64_t& done) {
  const std::vector<Column> columns = ColumnsOf(table.schema());
  std::vector<NpyWriter> files;
  for (const Column& column : columns) {
    const fs::path where = folder / column.subfolder;
    LARDER_RETURN_IF_ERROR(MakeFolder(where, {.durable = false}));
    LARDER_ASSIGN_OR_RETURN(NpyWriter file,
                            NpyWriter::Create(where / NpyFileName(table.schema().name)));
    files.push_back(std::move(file));
  }
  const auto append = [&](absl::Span<const ps::RowRef> block) {
    for (size_t i = 0; i < columns.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(const Tensor tensor, columns[i].Allocate(std::ssize(block)));
      columns[i].Copy(block, tensor);
      LARDER_RETURN_IF_ERROR(files[i].Append(tensor));
    }
    return progress(done += std::ssize(block));
  };
  LARDER_RETURN_IF_ERROR(append({}));  // A table without rows needs its headers too.
  LARDER_RETURN_IF_ERROR(table.Scan(append));
  for (NpyWriter& file : files) LARDER_RETURN_IF_ERROR(file.Commit());
  return absl::OkStatus();
}

// Returns a record batch of the ids, the rows and any state. A dense table's ids count its rows.
absl::StatusOr<TypedArray> RecordBatchOf(const ps::TableSchema& schema,
                                         absl::Span<const ps::RowRef> block) {
  std::vector<Column> columns = ColumnsOf(schema);
  std::erase_if(columns, [](const Column& column) { return !column.width.has_value(); });
  columns.insert(columns.begin(), {kKeysFolder, DType::kInt64});
  const std::array names = {schema.keyed ? kKeyColumn : kRowColumn, kVectorColumn, kStateColumn};
  std::vector<TypedArray> arrays;
  for (const Column& column : columns) {
    LARDER_ASSIGN_OR_RETURN(const Tensor tensor, column.Allocate(std::ssize(block)));
    column.Copy(block, tensor);
    LARDER_ASSIGN_OR_RETURN(TypedArray array, ArrayOfValues(tensor));
    if (column.width.has_value())
      array = ArrayOfFixedLists(std::move(array), std::ssize(block), *column.width);
    arrays.push_back(Named(std::string(names[arrays.size()]), std::move(array)));
  }
  return ArrayOfStructs(std::move(arrays), std::ssize(block));
}

absl::Status WriteParquet(ps::RowStore& table, const fs::path& folder, ExportProgress progress,
                          int64_t& done) {
  const fs::path path = (folder / NpyFileName(table.schema().name)).replace_extension("parquet");
  LARDER_ASSIGN_OR_RETURN(const TypedArray none, RecordBatchOf(table.schema(), {}));
  LARDER_ASSIGN_OR_RETURN(const TableFiles* const files, GetTableFiles());
  LARDER_ASSIGN_OR_RETURN(
      const std::unique_ptr<TableWriter> file,
      files->Create({.path = path, .format = TableFormat::kParquet, .schema = none.field}));
  LARDER_RETURN_IF_ERROR(table.Scan([&](absl::Span<const ps::RowRef> block) {
    LARDER_ASSIGN_OR_RETURN(TypedArray rows, RecordBatchOf(table.schema(), block));
    LARDER_RETURN_IF_ERROR(file->Write(std::move(rows.data)));
    return progress(done += std::ssize(block));
  }));
  return file->Commit();
}

absl::StatusOr<TableTensors> ReadTable(ps::RowStore& table, ExportProgress progress,
                                       int64_t rows_before) {
  const ps::TableSchema& schema = table.schema();
  const std::vector<Column> columns = ColumnsOf(schema);
  std::vector<Tensor> tensors;
  for (const Column& column : columns) {
    LARDER_ASSIGN_OR_RETURN(tensors.emplace_back(), column.Allocate(schema.rows));
  }
  const absl::Status miscounted =
      absl::DataLossError("table " + schema.ToString() + " has another number of rows");
  int64_t done = 0;
  LARDER_RETURN_IF_ERROR(table.Scan([&](absl::Span<const ps::RowRef> block) {
    const int64_t first = std::exchange(done, done + std::ssize(block));
    if (done > schema.rows) return absl::Status(miscounted);
    for (size_t i = 0; i < columns.size(); ++i)
      columns[i].Copy(block, tensors[i].Rows(first, done));
    return progress(rows_before + done);
  }));
  if (done != schema.rows) return miscounted;
  TableTensors result = {.table = schema.name, .rows = tensors.front()};
  if (schema.keyed) result.keys = tensors[1];
  if (schema.state_width > 0) result.state = tensors.back();
  return result;
}

}  // namespace

absl::StatusOr<ExportFormat> ExportFormatNamed(std::string_view name) {
  if (name == "npy") return ExportFormat::kNpy;
  if (name == "parquet") return ExportFormat::kParquet;
  return absl::InvalidArgumentError("an export's format is npy or parquet, not " + Quoted(name));
}

absl::Status ExportToFolder(absl::Span<const std::shared_ptr<ps::RowStore>> tables,
                            const std::string& folder, ExportProgress progress,
                            ExportFormat format) {
  const auto write = format == ExportFormat::kNpy ? WriteTable : WriteParquet;
  LARDER_ASSIGN_OR_RETURN(NewFolder target, NewFolder::Begin(folder));
  int64_t done = 0;
  for (const auto& table : tables)
    LARDER_RETURN_IF_ERROR(write(*InNumPyType(table), target.draft(), progress, done));
  return target.Commit();
}

absl::StatusOr<std::vector<RowFilesSpec>> ExportedTables(const std::string& folder) {
  std::vector<RowFilesSpec> tables;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".npy" && file.extension() != ".parquet") continue;
    tables.push_back({.table = NameOfNpyFile(fs::path(file).replace_extension("npy")),
                      .rows = {file.string()},
                      .keeps_type = true});
    if (file.extension() == ".parquet") continue;
    const std::string keys = fs::path(folder) / kKeysFolder / file.filename();
    if (!absl::IsNotFound(File::Open(keys).status())) tables.back().keys = {keys};
    const std::string state = fs::path(folder) / kStateFolder / file.filename();
    if (Exists(state)) tables.back().state = state;
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  if (tables.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(folder,
                     ": holds no TABLE.npy or TABLE.parquet, as an export would; name other files "
                     "with --table and --rows"));
  }
  const auto is_part = [](const RowFilesSpec& spec) {
    return spec.table.starts_with("part-") && IsParquet(spec.rows[0]);
  };
  if (Exists(fs::path(folder) / "_SUCCESS") || std::ranges::all_of(tables, is_part)) {
    return absl::InvalidArgumentError(
        folder +
        ": holds the parts of one table, and is no export; name it with --table and --rows");
  }
  std::ranges::sort(tables, {}, &RowFilesSpec::table);
  return tables;
}

absl::StatusOr<std::vector<TableTensors>> ExportToTensors(
    absl::Span<const std::shared_ptr<ps::RowStore>> tables, ExportProgress progress) {
  std::vector<TableTensors> results;
  int64_t done = 0;
  for (const auto& table : tables) {
    LARDER_ASSIGN_OR_RETURN(results.emplace_back(), ReadTable(*InNumPyType(table), progress, done));
    done += table->schema().rows;
  }
  return results;
}

}  // namespace larder
