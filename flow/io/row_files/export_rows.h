// Copies a store's tables to a folder of files or to tensors, and lists such a folder for an
// import. The folder holds TABLE.parquet for each table, with the columns of parquet_rows.h. Or it
// holds TABLE.npy, with keys/TABLE.npy if the table is keyed and state/TABLE.npy if it has
// optimizer state.
//
// The functions are thread-safe, and use their arguments only during the call. They fail as the
// tables' Scan and the file system do.

#ifndef LARDER_FLOW_IO_ROW_FILES_EXPORT_ROWS_H_
#define LARDER_FLOW_IO_ROW_FILES_EXPORT_ROWS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/row_files/row_files.h"
#include "ps/store/row_store.h"

namespace larder {

// Called with the number of rows copied so far, over all tables. An error ends the export.
using ExportProgress = absl::FunctionRef<absl::Status(int64_t rows)>;

enum class ExportFormat : uint8_t { kNpy, kParquet };

// InvalidArgument unless the name is "npy" or "parquet".
absl::StatusOr<ExportFormat> ExportFormatNamed(std::string_view name);

// The folder appears whole or not at all. FailedPrecondition unless it is new or empty.
absl::Status ExportToFolder(absl::Span<const std::shared_ptr<ps::RowStore>> tables,
                            const std::string& folder, ExportProgress progress,
                            ExportFormat format = ExportFormat::kNpy);

// Lists the files in an exported folder, sorted by table name. InvalidArgument if it has no table.
absl::StatusOr<std::vector<RowFilesSpec>> ExportedTables(const std::string& folder);

// What the files of one exported table would hold.
struct TableTensors {
  std::string table;
  Tensor rows;
  std::optional<Tensor> keys;
  std::optional<Tensor> state;
};

// Each table's schema must have its exact number of rows, as a published generation's does.
absl::StatusOr<std::vector<TableTensors>> ExportToTensors(
    absl::Span<const std::shared_ptr<ps::RowStore>> tables, ExportProgress progress);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_EXPORT_ROWS_H_
