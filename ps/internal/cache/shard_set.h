// The memory of one table in one tier of the row cache: a set of shards, which grows on demand up
// to the table's quota and shrinks when the tier needs the memory. To resize the table, each shard
// in turn is copied into a new shard, which then replaces it while lookups go on. Large tables have
// many shards, so that each copy is short.

#ifndef LARDER_PS_INTERNAL_CACHE_SHARD_SET_H_
#define LARDER_PS_INTERNAL_CACHE_SHARD_SET_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "ps/internal/cache/quotas.h"
#include "ps/internal/cache/shard.h"
#include "ps/internal/cache/tier.h"
#include "ps/internal/record_copier.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Thread-safe. TierTable adds the operations on rows.
class ShardSet {
 public:
  struct Options {
    bool refuses_unknown_ids = false;
    int64_t expected_bytes = 0;  // The most that the table is likely to get. Decides the shards.
  };

  // `below` supplies missed rows, even those that it does not find, and receives changed rows.
  ShardSet(Tier& tier, RowStore& below, const Options& options);
  ~ShardSet();

  Tier& tier() const { return tier_; }
  RowStore& below() const { return below_; }
  size_t slot_size() const { return shared_.slot_size; }
  int64_t used() const { return CountRows() * slot_cost_; }
  int64_t evictions() const { return shared_.evictions; }

  // A table has no quota until it is first used, and none after it is disabled, which clears it.
  void Enable();
  void Disable();
  void LimitSlots(int64_t slots) { max_slots_ = std::min<int64_t>(max_slots_, slots); }
  // Drops all records, even dirty ones.
  void Clear();
  // Between these calls records are being changed in place, so the table is not resized.
  void BeginUpdate();
  void EndUpdate() { --updates_; }
  // A warm-up claims a quota for the rows in the histogram. Making room returns how many rows fit.
  void BeginWarmUp(const UseHistogram& histogram);
  size_t MakeRoomForWarmUp(size_t rows);
  void EndWarmUp() { warming_ = false; }

  // The rest is for the Tier.
  Demand demand();
  int64_t quota() const { return quota_; }
  void set_quota(int64_t slots) { quota_ = slots; }
  // Counts one shard's uses into the table's next histogram, and halves them if that is due.
  // Returns the shard's number of slots, and whether that has completed the histogram.
  std::pair<int64_t, bool> SurveyNextShard();
  // Shrinks to the quota, as far as that is possible without waiting.
  void Shrink();

 protected:
  // The shard lasts while the caller holds `mutex_` or is within one of the tier's epochs.
  Shard& ShardOf(uint64_t hash) const { return *shards_[hash & (shards_.size() - 1)]; }
  int64_t capacity() const { return capacity_; }
  bool updating() const { return updates_ > 0; }
  bool may_grow() const { return capacity_ < quota_; }
  // These need `mutex_`. Save writes records in slots to the store below.
  void MakeRoomFor(size_t rows);
  absl::Status Save(std::vector<RowRef>& rows);

  Tier& tier_;
  RowStore& below_;
  const bool refuses_unknown_ids_;
  Shard::SharedState shared_;
  const int64_t slot_cost_;
  std::vector<std::atomic<Shard*>> shards_;  // Owned. Their number is a power of two.
  std::atomic<bool> warming_ = false;
  std::mutex mutex_;  // Held to write, flush, discard or resize. A miss only tries it.
  RecordCopier copier_{tier_.memory()};

 private:
  int64_t CountRows() const;
  void ResizeShards(int64_t capacity, bool grow);
  absl::Status CopyShard(Shard& from, Shard& to);
  void ReplaceShard(size_t number, std::unique_ptr<Shard> shard);

  std::atomic<bool> enabled_ = false;
  std::atomic<int64_t> max_slots_ = SlotIndex::kMaxSlots * std::ssize(shards_) - 1;
  std::atomic<int64_t> quota_ = 0;
  std::atomic<int64_t> capacity_ = 0;
  std::atomic<int> updates_ = 0;
  int64_t wanted_capacity_ = 0;  // Guarded by `mutex_`, as is the next member.
  std::chrono::steady_clock::time_point retry_shrinking_at_;
  std::mutex survey_mutex_;  // Guards the members below.
  std::optional<UseHistogram> histogram_;
  UseHistogram next_histogram_ = {};
  size_t surveyed_shards_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_SHARD_SET_H_
