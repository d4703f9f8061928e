// Reads the tables of stored format 1, which are one RocksDB database. No other file includes
// RocksDB's headers.
//
// A record's key is its table's index plus one, in 4 bytes, followed by its id, in 8 bytes, both
// big-endian. The value is the record's bytes. The key of 4 zero bytes holds the state string.

#ifndef LARDER_PS_STORE_ROCKSDB_FORMAT1_H_
#define LARDER_PS_STORE_ROCKSDB_FORMAT1_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// RocksDB keeps this many files open even if it is asked to keep fewer.
inline constexpr int kFormat1MinFiles = 20;
inline constexpr int kAllFiles = -1;

bool HoldsFormat1(const std::string& folder);

// Opens read-only tables, which share the database and keep at most `max_files` files open, or
// kAllFiles. They are thread-safe, and report damage as DataLoss.
absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFormat1(
    const std::string& folder, const std::vector<TableSchema>& schemas, int max_files,
    bool direct_io);

// Replaces the database in `folder` with flat files that have the same rows and state. The database
// stays until they are durable, so the call may be repeated after a failure or a crash.
absl::Status ConvertFormat1(const std::string& folder, const std::vector<TableSchema>& schemas);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_FORMAT1_H_
