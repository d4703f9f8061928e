// One table's records, spread over a fixed number of hashes, its buckets.
//
// Bucket B of table T is "larder:NAMESPACE/N:STAMP:T:B". A record's field is its id in 8 bytes,
// little-endian. Each bucket also has the field "=", which is empty at first and gets the number of
// its rows after the last of them. Each read asks for it: a bucket that was evicted, flushed or
// dropped, or whose server lost its last writes, is then an error, not a set of unknown ids.
// Buckets also let a table be listed, counted and removed exactly while slots migrate, which SCAN
// does not.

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

// How the names of all of a generation's keys start.
std::string KeyPrefix(const Generation& generation);

// Notes in a new generation how many buckets each table has.
void PlanBuckets(Generation& generation);

class BucketRows final : public RowStore {
 public:
  // What a read makes sure of about each bucket that it asks.
  enum class Check : uint8_t {
    kExists,
    kSealed,
    kWhole,  // For a layer, where a missing row would let an older one show through.
  };

  // One for each stored table of a generation that went through PlanBuckets.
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
  // Commands that cover some rows, one for each of their buckets.
  struct Grouping {
    absl::Span<const size_t> RowsOf(size_t command) const;

    std::vector<Command> commands;
    std::vector<uint64_t> buckets;  // Of each command.
    std::vector<size_t> rows;       // Indices, in the order of the commands.
    std::vector<size_t> starts;     // Of each command's rows, and then their end.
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
