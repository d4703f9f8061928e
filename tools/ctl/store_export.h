// A generation as a folder: TABLE.npy, and if the table has them, keys/TABLE.npy and
// state/TABLE.npy.

#ifndef LARDER_TOOLS_CTL_STORE_EXPORT_H_
#define LARDER_TOOLS_CTL_STORE_EXPORT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/row_files/row_files.h"

namespace larder {

// Writes --generation, or else the namespace's newest, to a new folder.
absl::Status ExportFromStore(const std::string& folder);

// The rows and keys in such a folder, by the tables' names.
absl::StatusOr<std::vector<RowFilesSpec>> ExportedTables(const std::string& folder);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_EXPORT_H_
