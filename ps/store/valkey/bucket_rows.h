// Stores one table's records in Valkey, spread over a fixed number of hashes called buckets.
//
// A record's field is its id in 8 bytes, little-endian. Each bucket also has a marker, the field
// "=", which is empty at first and is set to the bucket's row count when the table is sealed. Every
// read fetches the marker too. So if a bucket was evicted, flushed or dropped, or its server lost
// its last writes, the read fails rather than reporting unknown ids.

#ifndef LARDER_PS_STORE_VALKEY_BUCKET_ROWS_H_
#define LARDER_PS_STORE_VALKEY_BUCKET_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"
#include "ps/store/valkey/client.h"
#include "ps/store/valkey/table_rows.h"

namespace larder::ps::valkey {

class BucketRows final : public TableRows {
 public:
  // What a read verifies about each bucket that it touches.
  enum class Check : uint8_t {
    kExists,
    kSealed,
    kWhole,  // No row is lost. A row lost from a layer would expose an older row.
  };

  BucketRows(TableSchema schema, std::shared_ptr<Client> client, std::string prefix,
             uint64_t bucket_count, Check check);

  absl::Status Read(absl::Span<RowRef> rows) override;
  absl::Status Scan(Visit visit) override;
  absl::Status Write(absl::Span<const RowRef> rows) override;

  absl::Status Create() override;
  absl::Status Seal() override;
  absl::StatusOr<int64_t> Count() override;

 private:
  // The commands that read or write some rows: one command for each bucket that the rows fall in.
  struct Grouping {
    absl::Span<const size_t> RowsOf(size_t command) const;

    KeyCommands commands;
    std::vector<uint64_t> buckets;  // The bucket of each command.
    std::vector<size_t> rows;       // Row indices, in the order of the commands.
    std::vector<size_t> starts;     // Each command's offset in `rows`, and then the end.
  };

  Grouping Group(absl::Span<const RowRef> rows, bool to_write) const;
  // The number in a bucket's marker, or 0 in a draft.
  absl::StatusOr<int64_t> ReadMarker(Reply marker) const;
  absl::Status CopyRecord(Reply record, const RowRef& row) const;

  const Check check_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_BUCKET_ROWS_H_
