// Holds rows that were fetched ahead of their use, between a table's cache and its store. A
// prefetch stages the rows that the cache lacks, and the batch that follows takes them from here.
// The rows thus take no slots from hot rows, and are admitted or not as any missed row is.
//
// A staged row is a copy of the store's row, and every write to the store passes through here, so a
// staged row is never stale.

#ifndef LARDER_PS_STORE_STAGED_ROWS_H_
#define LARDER_PS_STORE_STAGED_ROWS_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Thread-safe as a RowStore is.
class StagedRows final : public RowStore {
 public:
  // The bound on `total_bytes`, past which a table stages only `kAssuredBytes`.
  static constexpr int64_t kMaxBytes = int64_t{256} << 20;
  static constexpr int64_t kAssuredBytes = int64_t{256} << 10;

  // `total_bytes` counts the staged rows of all of a cache's tables.
  StagedRows(RowStore& below, std::atomic<int64_t>& total_bytes);
  ~StagedRows() override { Clear(); }

  // Announces a batch of `lookups` ids, of which the cache lacks these distinct ids.
  void Announce(absl::Span<const int64_t> ids, int64_t lookups);
  // Fetches a block of the announced rows, and returns whether more are left. Errors are left for
  // the batch to meet.
  bool FetchBlock();
  // Counts a batch's lookups. Rows are dropped once they are long overdue by this count.
  void CountLookups(int64_t lookups);
  // No fetch may be under way during these two.
  void Clear();
  void Drop(absl::Span<const int64_t> ids);

  // Takes the staged rows, waits for those that are being fetched, and reads the others from below.
  // A writable table's rows are read twice, by a lookup and by its step, so they stay until then.
  absl::Status Read(absl::Span<RowRef> rows) override;
  bool writable() const override { return writable_; }
  absl::Status Write(absl::Span<const RowRef> rows) override;

 private:
  struct Row {
    enum class State : uint8_t { kAnnounced, kFetching, kReady };

    std::shared_ptr<const std::byte> record;  // Points into a block that was fetched together.
    int64_t expiry = 0;
    int reads_left = 0;
    State state = State::kAnnounced;
    bool found = false;
  };
  using Lock = std::unique_lock<std::mutex>;

  // Finds or adds a row, and counts the reads that it is to serve. Null if there is no room.
  Row* Stage(int64_t id, int reads, int64_t expiry);
  // Fills the `wanted` rows that are ready, leaves those that are being fetched, and moves the
  // others to `unstaged`.
  void Take(std::vector<RowRef*>& wanted, std::vector<RowRef*>& unstaged);
  absl::Status ReadBelow(Lock& lock, absl::Span<RowRef* const> refs);
  std::shared_ptr<std::byte[]> NewBlock(size_t rows) const;
  void Recount();

  RowStore& below_;
  const bool writable_;
  const int64_t row_cost_;
  std::atomic<int64_t>& total_bytes_;
  std::atomic<int64_t> counted_rows_ = 0;  // This table's part of `total_bytes_`.

  std::mutex mutex_;
  std::condition_variable changed_;
  absl::flat_hash_map<int64_t, Row> rows_;
  std::deque<int64_t> announced_;
  int writers_ = 0;
  // These count lookups: so far, by the end of the announced batches, and at the last expiry.
  int64_t clock_ = 0;
  int64_t due_ = 0;
  int64_t expired_at_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_STAGED_ROWS_H_
