// A set of tables in one folder:
//
//   manifest        what the tables are, which the caller writes
//   live/           the database
//   checkpoint-N/   hard links to what its files were; the highest N counts
//
// Each folder is built under a name that ends in ".tmp" and then renamed, so it is whole if it is
// there. A restore renames `live` away, and a missing `live` is always made from the checkpoint, so
// whoever opens the folder next finishes a restore that was cut short.

#ifndef LARDER_PS_STORE_ROCKSDB_TABLE_FOLDER_H_
#define LARDER_PS_STORE_ROCKSDB_TABLE_FOLDER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "ps/store/driver.h"
#include "ps/store/rocksdb/database.h"
#include "ps/store/row_store.h"

namespace larder::ps {

inline std::string ManifestPath(const std::string& folder) { return folder + "/manifest"; }

// The caller has made sure that there is no other writer, and may hand over the `lock` that does
// so. `bases` is empty, or has for each table null or a store to overlay. `mode` is kWrite or
// kLoad.
absl::StatusOr<std::shared_ptr<DraftTables>> OpenFolderToWrite(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const std::vector<std::shared_ptr<RowStore>>& bases, FileDescriptor lock, Database::Mode mode,
    bool direct_io);

// For sealed tables. Reads are Unavailable while the folder has neither `manifest` nor a copy of
// it.
absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFolderToRead(
    const std::string& folder, const std::vector<TableSchema>& schemas, const File& manifest,
    bool direct_io);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_TABLE_FOLDER_H_
