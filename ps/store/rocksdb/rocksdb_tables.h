// Opens writable tables with checkpoints in a folder of their own, outside any store and
// its generations. WritableTables states the rules for threads.

#ifndef LARDER_PS_STORE_ROCKSDB_ROCKSDB_TABLES_H_
#define LARDER_PS_STORE_ROCKSDB_ROCKSDB_TABLES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"
#include "ps/store/writable_tables.h"

namespace larder::ps {

struct RocksDbTable {
  TableSchema schema;
  // If set, the table starts with the rows of `base`, which is never changed, and the folder holds
  // only the rows that were written. See OpenOverlayStore.
  std::shared_ptr<RowStore> base;
};

struct RocksDbTablesOptions {
  std::vector<RocksDbTable> tables;
  // Identifies what the rows belong to, such as the model weights that include the base tables.
  std::string fingerprint;
  bool direct_io = false;
};

// Creates the folder, or opens it with at least the writes that were last flushed. The folder stays
// locked until the result and its tables are destroyed. Aborted if the folder is already locked.
// FailedPrecondition, with nothing changed, if the folder has other files, other tables or another
// fingerprint.
absl::StatusOr<std::shared_ptr<WritableTables>> OpenRocksDbTables(
    const std::string& folder, const RocksDbTablesOptions& options);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_ROCKSDB_TABLES_H_
