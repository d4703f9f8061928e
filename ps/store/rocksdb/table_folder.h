// Opens a folder of tables for writing: either an unpublished generation of a store, or the tables
// of OpenRocksDbTables. The folder contains:
//
//   manifest        the description of the tables, which the caller writes
//   live/           the tables, in flat files or, in stored format 1, in a RocksDB database
//   checkpoint-N/   hard links to the files of `live` at a checkpoint; the highest N is current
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
#include "ps/store/flat/flat_tables.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// The stored format that this backend writes.
inline constexpr int kFlatFormat = 2;

inline std::string ManifestPath(const std::string& folder) { return folder + "/manifest"; }
inline std::string LivePath(const std::string& folder) { return folder + "/live"; }

// The caller must exclude other writers, and may hand over the `lock` that does so. `bases` is
// empty, or has an entry for each table: null, or a store to overlay. Tables in format 1 are
// converted, so the manifest must already state kFlatFormat.
absl::StatusOr<std::shared_ptr<DraftTables>> OpenFolderToWrite(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const std::vector<std::shared_ptr<RowStore>>& bases, FileDescriptor lock,
    const FlatOptions& options);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_TABLE_FOLDER_H_
