// A generation as a folder: TABLE.npy, and if the table has them, keys/TABLE.npy and
// state/TABLE.npy.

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

// The rows and keys in such a folder, by the tables' names.
absl::StatusOr<std::vector<RowFilesSpec>> ExportedTables(const std::string& folder);

// One of those tables as a source for ps::Import, with its optimizer state if the export has any.
absl::StatusOr<std::shared_ptr<ps::RowStore>> ExportedSource(const std::string& folder,
                                                             const RowFiles& rows);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_EXPORT_H_
