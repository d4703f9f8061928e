// One RocksDB database of records. RocksDB's headers stop here.
//
// A record's key is its table's index plus one, in 4 bytes, and its id, in 8, both big-endian. Its
// value is its bytes. The key of 4 zero bytes holds the caller's state. There is no write-ahead
// log: what is written lasts once it is flushed.

#ifndef LARDER_PS_STORE_ROCKSDB_DATABASE_H_
#define LARDER_PS_STORE_ROCKSDB_DATABASE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"

namespace rocksdb {
class DB;
}  // namespace rocksdb

namespace larder::ps {

// A full disk is ResourceExhausted, and damage DataLoss. A write or flush that failed can be
// repeated. Thread-safe.
class Database {
 public:
  enum class Mode : uint8_t {
    kRead,
    kWrite,
    kLoad,  // To be filled by one thread, and not read until Settle().
    kCreate,
  };
  // Where a table's records lie, and how long each is.
  struct Table {
    size_t index = 0;
    size_t record_size = 0;
  };
  using Visit = absl::FunctionRef<absl::Status(int64_t id, std::string_view record)>;

  // Any number of processes may read a database that none is writing.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& folder, Mode mode,
                                                        bool direct_io = false);

  ~Database();

  absl::Status Read(Table table, absl::Span<RowRef> rows) const;
  absl::Status Write(Table table, absl::Span<const RowRef> rows);
  // In the order of the ids as unsigned numbers.
  absl::Status Scan(Table table, Visit visit) const;

  absl::StatusOr<std::string> ReadState() const;
  absl::Status Flush(std::string_view state);

  // Waits for the compactions that are due, since a database that is only read runs none.
  absl::Status Settle();

  // Makes a database in `folder`, which appears whole or not at all, out of hard links to this
  // one's files. It is built in `folder` + ".tmp".
  absl::Status LinkTo(const std::string& folder);

 private:
  Database(std::string folder, std::unique_ptr<rocksdb::DB> db, bool is_empty);

  absl::Status ReadGroup(Table table, absl::Span<RowRef* const> group) const;

  const std::string folder_;
  const std::unique_ptr<rocksdb::DB> db_;
  const std::unique_ptr<class WrittenFilter> written_;  // Null if it was opened with records.
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_DATABASE_H_
