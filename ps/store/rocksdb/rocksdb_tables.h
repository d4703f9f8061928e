// Writable tables with checkpoints, in a folder of their own.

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
  // If set, the table starts as this one, which stays as it is, and the folder holds only the rows
  // that were written. See OpenOverlayStore.
  std::shared_ptr<RowStore> base;
};

struct RocksDbTablesOptions {
  std::vector<RocksDbTable> tables;
  // Names what the rows belong to, such as the weights that the bases are part of.
  std::string fingerprint;
  bool direct_io = false;
};

// Makes the folder, or opens it with at least what was last flushed. It is held until the result
// and its tables are gone: Aborted if it is held already. FailedPrecondition, with nothing changed,
// if it has other files, other tables or another fingerprint.
absl::StatusOr<std::shared_ptr<WritableTables>> OpenRocksDbTables(
    const std::string& folder, const RocksDbTablesOptions& options);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_ROCKSDB_TABLES_H_
