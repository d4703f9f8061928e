// Opens a folder that holds a set of tables in RocksDB: either one generation of a store, or the
// tables of OpenRocksDbTables. The folder contains:
//
//   manifest        the description of the tables, which the caller writes
//   live/           the database
//   checkpoint-N/   hard links to the database's files at a checkpoint; the highest N is current
//
// Each subfolder is built under a name that ends in ".tmp" and then renamed, so a subfolder that
// exists is complete. A restore renames `live` away, and a missing `live` is always recreated from
// the checkpoint, so the next process to open the folder finishes an interrupted restore.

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

// The caller must exclude other writers, and may hand over the `lock` that does so. `bases` is
// empty, or has an entry for each table: null, or a store to overlay. `mode` is kWrite or kLoad.
absl::StatusOr<std::shared_ptr<DraftTables>> OpenFolderToWrite(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const std::vector<std::shared_ptr<RowStore>>& bases, FileDescriptor lock, Database::Mode mode,
    bool direct_io);

// Opens the tables of a published generation. Reads are Unavailable while the folder holds neither
// `manifest` nor a copy of that file.
absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFolderToRead(
    const std::string& folder, const std::vector<TableSchema>& schemas, const File& manifest,
    bool direct_io);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_TABLE_FOLDER_H_
