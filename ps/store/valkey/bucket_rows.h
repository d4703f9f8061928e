// Stores one table's records in Valkey, spread over a fixed number of hashes called buckets.
//
// Bucket B of table T has the key "larder:NAMESPACE/N:STAMP:T:B". A record's field is its id in 8
// bytes, little-endian. Each bucket also has a marker, the field "=", which is empty at first and
// is set to the bucket's row count when the table is sealed. Every read fetches the marker too. So
// if a bucket was evicted, flushed or dropped, or its server lost its last writes, the read fails
// rather than reporting unknown ids. Buckets also let a table be listed, counted and removed
// exactly while slots migrate, which SCAN cannot do.

#ifndef LARDER_PS_STORE_VALKEY_BUCKET_ROWS_H_
#define LARDER_PS_STORE_VALKEY_BUCKET_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/store/valkey/client.h"

namespace larder::ps::valkey {

// The prefix of all of a generation's keys.
std::string KeyPrefix(const Generation& generation);

// Chooses each table's number of buckets, and records it in the new generation's notes.
void PlanBuckets(Generation& generation);

class BucketRows final : public RowStore {
 public:
  // What a read verifies about each bucket that it touches.
  enum class Check : uint8_t {
    kExists,
    kSealed,
    kWhole,  // No row is lost. A row lost from a layer would expose an older row.
  };

  // Returns a BucketRows for each stored table of a generation that went through PlanBuckets.
  static absl::StatusOr<std::vector<std::shared_ptr<BucketRows>>> Of(
      const Generation& generation, const std::shared_ptr<Client>& client);

  BucketRows(TableSchema schema, std::shared_ptr<Client> client, std::string prefix,
             uint64_t bucket_count, Check check);

  absl::Status Read(absl::Span<RowRef> rows) override;
  absl::Status Scan(Visit visit) override;
  bool writable() const override { return true; }
  absl::Status Write(absl::Span<const RowRef> rows) override;

  absl::Status CreateBuckets();
  absl::StatusOr<int64_t> Count();
  absl::Status SealBuckets();
  absl::Status EraseBuckets();

 private:
  // The commands that read or write some rows: one command for each bucket that the rows fall in.
  struct Grouping {
    absl::Span<const size_t> RowsOf(size_t command) const;

    std::vector<KeyCommand> commands;
    std::vector<uint64_t> buckets;  // The bucket of each command.
    std::vector<size_t> rows;       // Row indices, in the order of the commands.
    std::vector<size_t> starts;     // Each command's offset in `rows`, and then the end.
  };

  std::string KeyOf(uint64_t bucket) const;
  Grouping Group(absl::Span<const RowRef> rows, bool to_write) const;
  // Sends "`first`... KEY `rest`..." for every bucket.
  absl::Status ForEachBucket(absl::Span<const std::string_view> first,
                             absl::Span<const std::string_view> rest, Client::OnReply on_reply);
  // The number in a bucket's marker, or 0 in a draft.
  absl::StatusOr<int64_t> ReadMarker(Reply marker) const;
  absl::Status CopyRecord(Reply record, const RowRef& row) const;

  const std::shared_ptr<Client> client_;
  const std::string prefix_;
  const uint64_t bucket_count_;
  const Check check_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_BUCKET_ROWS_H_
