// Wraps one RocksDB database that holds the records of several tables. No file outside this wrapper
// includes RocksDB's headers.
//
// A record's key is its table's index plus one, in 4 bytes, followed by its id, in 8 bytes, both
// big-endian. The value is the record's bytes. The key of 4 zero bytes holds the caller's state
// string. There is no write-ahead log, so a write is durable only once it is flushed.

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
    kLoad,  // A bulk load: one thread writes, and nothing reads before AwaitCompactions().
    kCreate,
  };
  // Identifies a table in the database, and gives the size of its records.
  struct TableRef {
    size_t index = 0;
    size_t record_size = 0;
  };
  using Visit = absl::FunctionRef<absl::Status(int64_t id, std::string_view record)>;

  // Any number of processes may read a database that none is writing.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& folder, Mode mode,
                                                        bool direct_io = false);

  ~Database();

  absl::Status Read(TableRef table, absl::Span<RowRef> rows) const;
  absl::Status Write(TableRef table, absl::Span<const RowRef> rows);
  // Visits the records in the order of their ids as unsigned numbers.
  absl::Status Scan(TableRef table, Visit visit) const;

  absl::StatusOr<std::string> ReadState() const;
  absl::Status Flush(std::string_view state);

  // Waits for the compactions that are due, since a database that is only read runs none.
  absl::Status AwaitCompactions();

  // Creates a copy of the database in `folder`, out of hard links to this database's files. The
  // copy is built in `folder` + ".tmp", and appears whole or not at all.
  absl::Status LinkTo(const std::string& folder);

 private:
  Database(std::string folder, std::unique_ptr<rocksdb::DB> db, bool is_empty);

  absl::Status ReadGroup(TableRef table, absl::Span<RowRef* const> group) const;

  const std::string folder_;
  const std::unique_ptr<rocksdb::DB> db_;
  // Null unless opened empty, in kWrite mode.
  const std::unique_ptr<class WrittenFilter> written_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_DATABASE_H_
