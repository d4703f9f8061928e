// One table's rows in one tier of the row cache. The rows are spread over shards by the hash of
// their ids. To resize the table, each shard in turn is copied into a new shard, which then
// replaces it while lookups go on. Large tables have many shards, so that each copy is short.

#ifndef LARDER_PS_INTERNAL_CACHE_TIER_TABLE_H_
#define LARDER_PS_INTERNAL_CACHE_TIER_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/internal/cache/quotas.h"
#include "ps/internal/cache/shard.h"
#include "ps/internal/cache/tier.h"
#include "ps/internal/record_copier.h"
#include "ps/store/row_store.h"
#include "ps/table.h"

namespace larder::ps {

// One occurrence of an id in a batch, and the place for the address of its record.
struct IdPosition {
  int64_t id = 0;
  int64_t* address = nullptr;
};

struct UsedId {
  int64_t id = 0;
  uint8_t uses = 0;
};

// Rows on their way into a tier, and the slots that some of them have reserved.
struct Incoming {
  struct Reservation {
    Shard* shard = nullptr;
    uint32_t slot = 0;
    uint8_t uses = 0;
    size_t row = 0;  // A position in `rows`.
  };

  std::vector<RowRef> rows;  // Null `data` for a row without a slot.
  std::vector<Reservation> reservations;
};

// Thread-safe, but nothing else may use an id while it is written, nor hold a row of the table
// while rows are discarded.
class TierTable {
 public:
  struct Options {
    bool refuses_unknown_ids = false;
    int64_t expected_bytes = 0;  // The most that the table is likely to get. Decides the shards.
  };

  // `below` supplies missed rows, even those that it does not find, and receives changed rows.
  TierTable(Tier& tier, RowStore& below, const Options& options);
  ~TierTable();

  Tier& tier() const { return tier_; }
  RowStore& below() const { return below_; }
  size_t slot_size() const { return family_.slot_size; }
  int64_t used() const { return CountRows() * slot_cost_; }
  int64_t evictions() const { return family_.evictions; }
  // A table has no quota until it is first used, and none after it is disabled, which drops its
  // rows.
  void Enable();
  void Disable();

  // The next four methods must be called within one of the tier's epochs.

  // Sets the addresses of the cached ids, and kNoRow for padding. Appends each other id to one of
  // the lists in `misses`, whose number is a power of two, so that the lists share as few shards as
  // possible. Cached substitutes are also appended to `unknown`. Returns the number of padding ids.
  int64_t Probe(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                int64_t* addresses, bool count_uses, absl::Span<std::vector<IdPosition>> misses,
                std::vector<IdPosition>& unknown);
  // Replaces `incoming` with these distinct missed ids. With `admit`, counts the misses and
  // reserves slots for the rows that deserve them. Link must follow.
  void Expect(absl::Span<const int64_t> ids, bool admit, Incoming& incoming);
  // Makes the reserved slots visible if their records were `loaded`, and otherwise releases them.
  void Link(const Incoming& incoming, bool loaded, bool dirty = false);
  // Marks those of the ids that are cached as changed.
  void MarkDirty(absl::Span<const int64_t> ids);

  // Between these calls records are being changed in place, so the table is not resized.
  void BeginUpdate();
  void EndUpdate() { --updates_; }

  // Replaces the records of distinct ids. Each goes into a slot, which becomes dirty, or to the
  // store below. After a failure the records may hold anything, until the call is repeated and
  // succeeds.
  absl::Status Write(absl::Span<const RowRef> rows);
  // Writes the dirty records to the store below, and keeps them as clean records.
  absl::Status Flush();
  // These drop cached records, even dirty ones: all of them, or those of some ids and perhaps all
  // substitutes.
  void Clear();
  void Discard(absl::Span<const int64_t> ids, bool substitutes_too);

  void AppendHotRows(HotRows& rows);
  // A warm-up claims a quota for the rows in the histogram. It then makes room, which returns how
  // many of those rows fit, and loads blocks of rows from `source` as far as they deserve slots.
  void BeginWarmUp(const UseHistogram& histogram);
  size_t MakeRoomForWarmUp(size_t rows);
  absl::Status Warm(absl::Span<const UsedId> ids, RowStore& source, RecordCopier& copier);
  void EndWarmUp() { warming_ = false; }

  // The rest is for the Tier.
  Demand demand();
  int64_t quota() const { return quota_; }
  void set_quota(int64_t slots) { quota_ = slots; }
  // Counts one shard's uses into the table's next histogram. Returns the shard's number of slots,
  // and whether that has completed the histogram.
  std::pair<int64_t, bool> SurveyNextShard(bool halve);
  // Shrinks to the quota, as far as that is possible without waiting.
  void Shrink();

 private:
  Shard& ShardOf(uint64_t hash) const { return *shards_[hash & (shards_.size() - 1)]; }
  int64_t CountRows() const;
  // Appends a row to `incoming`, with a slot if it gets one.
  void Offer(int64_t id, uint8_t uses, std::vector<int64_t>* dirty_victims, Incoming& incoming);
  absl::Status Save(std::vector<RowRef>& rows);

  // These need `mutex_`.
  void MakeRoomFor(size_t rows);
  void ResizeShards(int64_t capacity, bool grow);
  absl::Status CopyShard(Shard& from, Shard& to);
  void ReplaceShard(size_t number, std::unique_ptr<Shard> shard);

  Tier& tier_;
  RowStore& below_;
  const bool refuses_unknown_ids_;
  Shard::Family family_;
  const int64_t slot_cost_;
  std::vector<std::atomic<Shard*>> shards_;  // Owned. Their number is a power of two.
  std::atomic<bool> enabled_ = false;
  std::atomic<bool> warming_ = false;
  std::atomic<int64_t> quota_ = 0;
  std::atomic<int64_t> capacity_ = 0;
  std::atomic<int> updates_ = 0;
  // Held to write, flush, discard or resize. Lookups never wait for it.
  std::mutex mutex_;
  RecordCopier copier_{tier_.memory()};
  Incoming written_;

  std::mutex survey_mutex_;  // Guards the members below.
  std::optional<UseHistogram> histogram_;
  UseHistogram next_histogram_ = {};
  size_t surveyed_shards_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_TABLE_H_
