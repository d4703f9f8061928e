#include "flow/io/row_files/parquet_rows.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/arrow/column.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/parts.h"
#include "flow/io/tables/table.h"
#include "flow/tensors.h"

namespace larder {
namespace {

absl::StatusOr<std::unique_ptr<TableReader>> OpenPart(const std::string& path) {
  if (!IsParquet(path))
    return absl::InvalidArgumentError(path + ": is not Parquet, as the other parts are");
  LARDER_ASSIGN_OR_RETURN(const TableFiles* const files, GetTableFiles());
  return files->Open(path, path, {});
}

// Reads one column from front to back.
class ColumnCursor {
 public:
  static absl::StatusOr<std::shared_ptr<ColumnCursor>> Open(const ArrayFile& array) {
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<TableReader> table, OpenPart(array.path));
    const absl::StatusOr<size_t> position = table->info().Header().Find(array.column);
    if (!position.ok()) return Annotate(position.status(), array.path);
    const std::string label = absl::StrCat(array.path, ": column ", Quoted(array.column));
    absl::StatusOr<ArrowColumn> column =
        ArrowColumn::Create(table->info().schema.children[*position]);
    if (!column.ok()) return Annotate(column.status(), label);
    if (column->depth() > 1 || !column->type().has_value())
      return absl::InvalidArgumentError(label + ": holds neither numbers nor lists of numbers");
    return std::make_shared<ColumnCursor>(std::move(table), *position, *std::move(column), label);
  }

  ColumnCursor(std::unique_ptr<TableReader> table, size_t position, ArrowColumn column,
               std::string label)
      : table_(std::move(table)),
        position_(position),
        column_(std::move(column)),
        label_(std::move(label)) {}

  // The first row gives the width, or without rows the type does if it can.
  absl::Status Describe(ArrayFile& array) {
    array.type = column_.type().value_or(DType::kString);
    array.shape = {table_->info().rows.value_or(0)};
    if (column_.depth() == 0) return absl::OkStatus();
    if (array.rows() > 0) LARDER_RETURN_IF_ERROR(NextBlock());
    array.shape.push_back(array.rows() > 0 ? column_.Start(1) - column_.Start(0)
                                           : column_.fixed_length().value_or(0));
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Read(const ArrayFile& array, int64_t begin, int64_t end, DType type) {
    Shape shape = array.shape;
    shape[0] = end - begin;
    const int64_t width = shape.size() > 1 ? shape[1] : 1;
    LARDER_ASSIGN_OR_RETURN(const Tensor rows, Tensor::Allocate(array.type, std::move(shape)));
    for (int64_t row = begin; row < end;) {
      while (row >= block_end_) LARDER_RETURN_IF_ERROR(NextBlock());
      const int64_t first = row - block_begin_;
      const int64_t last = std::min(end, block_end_) - block_begin_;
      if (const int64_t null = column_.FindNull(first, last); null < last)
        return Refuse(null, "has a null");
      for (int64_t at = first; column_.depth() > 0 && at < last; ++at) {
        if (const int64_t length = column_.Start(at + 1) - column_.Start(at); length != width)
          return Refuse(at,
                        absl::StrCat("has ", length, " values, where the first row has ", width));
      }
      LARDER_ASSIGN_OR_RETURN(const Tensor values, column_.Read(first, last));
      CopyElements(values, rows.Rows(row - begin, end - begin).data());
      row += last - first;
    }
    absl::StatusOr<Tensor> converted = ConvertWithoutLoss(rows, type, begin);
    if (!converted.ok()) return Annotate(converted.status(), label_);
    return converted;
  }

 private:
  absl::Status NextBlock() {
    LARDER_ASSIGN_OR_RETURN(const std::optional<TableBlock> block, table_->Next({position_}));
    if (!block.has_value())
      return absl::DataLossError(label_ + ": has fewer rows than it declares");
    block_begin_ = std::exchange(block_end_, block_end_ + block->rows.length);
    return Annotate(column_.Reset(block->rows.children[position_]), label_);
  }

  absl::Status Refuse(int64_t row, std::string_view cause) const {
    return absl::InvalidArgumentError(
        absl::StrCat(label_, ": row ", block_begin_ + row, " ", cause));
  }

  const std::unique_ptr<TableReader> table_;
  const size_t position_;
  ArrowColumn column_;
  const std::string label_;
  int64_t block_begin_ = 0;
  int64_t block_end_ = 0;
};

// Returns the names of the columns of numbers within this many lists.
std::vector<std::string> ColumnsOfNumbers(const TableInfo& table, size_t depth) {
  std::vector<std::string> names;
  for (const ArrowField& field : table.schema.children) {
    const absl::StatusOr<ArrowColumn> column = ArrowColumn::Create(field);
    if (column.ok() && column->depth() == depth &&
        column->type().value_or(DType::kString) != DType::kString)
      names.push_back(field.name);
  }
  return names;
}

absl::StatusOr<std::string> ChooseVectors(const TableInfo& table) {
  if (table.Header().Contains(kVectorColumn)) return std::string(kVectorColumn);
  const std::vector<std::string> lists = ColumnsOfNumbers(table, 1);
  if (lists.size() == 1) return lists[0];
  return absl::InvalidArgumentError(
      absl::StrCat(table.name, ": has ", lists.size(),
                   " columns with lists of numbers, and none named 'vector'; --vector_column names "
                   "the one with the rows"));
}

// A table is taken for dense only if none of its other columns could be keys.
absl::StatusOr<std::string> ChooseKeys(const TableInfo& table) {
  if (table.Header().Contains(kKeyColumn)) return std::string(kKeyColumn);
  if (!table.range_index.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        table.name, ": pandas has stored no column for its index ", Quoted(table.range_index),
        "; write the frame after reset_index(), or give --key_column"));
  }
  if (table.Header().Contains(kRowColumn) ||
      ColumnsOfNumbers(table, 1).size() == table.schema.children.size())
    return "";
  std::vector<std::string> ids;
  for (const ArrowField& column : table.schema.children) {
    if (absl::EndsWith("_" + NormalizedName(column.name), "_id") || column.name.ends_with("Id"))
      ids.push_back(column.name);
  }
  if (ids.size() == 1) return ids[0];
  return absl::InvalidArgumentError(
      table.name +
      ": has no column named 'key', nor just one named like "
      "'item_id'; --key_column names the keys, and --key_column= makes the table dense");
}

// The parts of a dense table may have been shuffled since they were exported.
absl::Status CheckRowsCountUp(const std::string& path, int64_t& next) {
  constexpr int64_t kBlockRows = 1 << 16;
  LARDER_ASSIGN_OR_RETURN(
      const ArrayFile array,
      ArrayFile::Inspect(ArraySource::Column(path, std::string(kRowColumn)), DType::kInt64));
  LARDER_ASSIGN_OR_RETURN(const ArrayFile::Reader read, array.Open());
  for (int64_t begin = 0; begin < array.rows(); begin += kBlockRows) {
    LARDER_ASSIGN_OR_RETURN(const Tensor rows,
                            read(begin, std::min(begin + kBlockRows, array.rows()), DType::kInt64));
    for (const int64_t row : rows.values<int64_t>()) {
      if (row == next++) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(path, ": column 'row' has ", row, " where a dense table has ", next - 1,
                       "; sort the rows, or give --key_column=row to update some"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsParquet(const ArraySource& source) {
  if (source.values.has_value()) return false;
  if (source.is_folder()) {
    const absl::StatusOr<std::vector<std::string>> parts = ListParts({source.path});
    return parts.ok() && IsParquet(parts->front());
  }
  // Raw numbers could start with any bytes, but hardly end with these too.
  const absl::StatusOr<File> file = File::Open(source.path);
  const auto has_magic = [&](int64_t offset) {
    std::string magic(4, '\0');
    return file->ReadAt(offset, magic.size(), magic.data()).ok() && magic == "PAR1";
  };
  return ExtensionOf(source.path) == "parquet" ||
         (file.ok() && has_magic(0) && has_magic(file->size() - 4));
}

absl::StatusOr<ParquetArrays> FindParquetArrays(const std::vector<ArraySource>& sources,
                                                const std::optional<std::string>& key_column,
                                                const std::optional<std::string>& vector_column) {
  std::vector<std::string> paths;
  for (const ArraySource& source : sources) {
    // A wildcard that the caller has expanded may have matched Spark's marks.
    if (sources.size() == 1 || !FileNameOf(source.path).starts_with('_'))
      paths.push_back(source.path);
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> parts, ListParts(paths));
  ParquetArrays arrays;
  int64_t next_row = 0;
  for (const std::string& part : parts) {
    LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<TableReader> reader, OpenPart(part));
    const TableInfo& table = reader->info();
    if (table.rows == 0 && (!arrays.vectors.empty() || part != parts.back())) continue;
    LARDER_ASSIGN_OR_RETURN(const std::string vectors,
                            vector_column.has_value() ? *vector_column : ChooseVectors(table));
    LARDER_ASSIGN_OR_RETURN(const std::string keys,
                            key_column.has_value() ? *key_column : ChooseKeys(table));
    arrays.vectors.push_back(ArraySource::Column(part, vectors));
    if (!keys.empty()) {
      arrays.keys.push_back(ArraySource::Column(part, keys));
    } else if (vectors.empty()) {
      return absl::InvalidArgumentError(part + ": has no column of keys; --key_column names it");
    } else if (!key_column.has_value() && table.Header().Contains(kRowColumn)) {
      LARDER_RETURN_IF_ERROR(CheckRowsCountUp(part, next_row));
    }
    if (parts.size() == 1 && table.Header().Contains(kStateColumn))
      arrays.state = ArraySource::Column(part, std::string(kStateColumn));
  }
  return arrays;
}

absl::Status InspectParquetColumn(ArrayFile& array) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<ColumnCursor> cursor, ColumnCursor::Open(array));
  return cursor->Describe(array);
}

absl::StatusOr<ArrayFile::Reader> ReadParquetColumn(const ArrayFile& array) {
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<ColumnCursor> cursor, ColumnCursor::Open(array));
  return [cursor = std::move(cursor), array](int64_t begin, int64_t end, DType type) {
    return cursor->Read(array, begin, end, type);
  };
}

}  // namespace larder
