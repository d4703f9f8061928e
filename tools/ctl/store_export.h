// Exports a generation to a folder of .npy files, and reads such a folder back for an import. The
// folder holds TABLE.npy for each table, with keys/TABLE.npy if the table is keyed and
// state/TABLE.npy if it has optimizer state.

#ifndef LARDER_TOOLS_CTL_STORE_EXPORT_H_
#define LARDER_TOOLS_CTL_STORE_EXPORT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/row_files/row_files.h"

namespace larder {

// Writes --generation, or else the pinned or the newest generation, to a new folder.
absl::Status ExportFromStore(const std::string& folder);

// Lists the files of rows and keys in an exported folder, sorted by table name.
absl::StatusOr<std::vector<RowFilesSpec>> ExportedTables(const std::string& folder);

// Returns an exported table as a source for ps::Import, with its optimizer state if the export has
// any.
absl::StatusOr<std::shared_ptr<ps::RowStore>> ExportedSource(const std::string& folder,
                                                             const RowFiles& rows);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_EXPORT_H_
