// Reads the keys and the vectors of a table from the columns of Parquet files. The functions are
// thread-safe, and fail as ArrayFile does.

#ifndef LARDER_FLOW_IO_ROW_FILES_PARQUET_ROWS_H_
#define LARDER_FLOW_IO_ROW_FILES_PARQUET_ROWS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/row_files/array_file.h"

namespace larder {

// The columns of an export. A dense table has kRowColumn, which counts from 0, in place of keys.
inline constexpr std::string_view kKeyColumn = "key";
inline constexpr std::string_view kRowColumn = "row";
inline constexpr std::string_view kVectorColumn = "vector";
inline constexpr std::string_view kStateColumn = "state";

// The arrays in the parts of one table, which each have rows unless none has.
struct ParquetArrays {
  std::vector<ArraySource> vectors;
  std::vector<ArraySource> keys;     // Empty for a dense table.
  std::optional<ArraySource> state;  // Only for a single part.
};

// Whether the source is a Parquet file, or a folder of such parts.
bool IsParquet(const ArraySource& source);

// Without a column's name, takes the usual name, or else the only column that could be meant. An
// empty name for the keys makes the table dense, and one for the vectors asks only for keys.
absl::StatusOr<ParquetArrays> FindParquetArrays(const std::vector<ArraySource>& sources,
                                                const std::optional<std::string>& key_column,
                                                const std::optional<std::string>& vector_column);

// Sets the type and the shape of an array that has a path and a column.
absl::Status InspectParquetColumn(ArrayFile& array);
// The reader can only go forwards.
absl::StatusOr<ArrayFile::Reader> ReadParquetColumn(const ArrayFile& array);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_PARQUET_ROWS_H_
