// A shard caches the rows of one table whose ids hash to it, in a fixed number of slots. Each slot
// holds a record, which is a row followed by its optimizer state.
//
// Lookups take no lock, and use a slot's address until their batch ends. A slot that loses its row
// therefore waits until all the batches that were running at that time have ended (see epochs.h).
// Only then is the slot free.
//
// Any missed row may take a slot while the shard fills. After that, a row must have been asked for
// more often than the least used of a few sampled rows, and as a rule at least twice (see aging.h),
// so a scan evicts nothing. Such a row evicts the sampled row, and takes a slot that an earlier
// eviction has freed.

#ifndef LARDER_PS_INTERNAL_CACHE_SHARD_H_
#define LARDER_PS_INTERNAL_CACHE_SHARD_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/concurrency/epochs.h"
#include "device/context.h"
#include "ps/internal/cache/aging.h"
#include "ps/internal/cache/miss_history.h"
#include "ps/internal/cache/slot_index.h"

namespace larder::ps {

// Thread-safe.
class Shard {
 public:
  // An upper bound on the bytes of index and history for each slot.
  static constexpr int64_t OverheadOfSlot(bool wide_ids) { return wide_ids ? 20 : 16; }

  // What all the shards of a table share.
  struct SharedState {
    const Epochs& epochs;
    const size_t slot_size;
    const bool wide_ids;
    Aging aging = {};
    // How often a row won against a dirty row that it could not evict, since the last write.
    std::atomic<int64_t> blocked_by_dirty = 0;
    std::atomic<int64_t> evictions = 0;
  };

  Shard(SharedState& shared, Buffer records, uint32_t capacity);

  uint32_t capacity() const { return capacity_; }
  uint32_t size() const { return size_; }
  SlotIndex& index() { return index_; }
  MissHistory& history() { return history_; }
  std::byte* RecordIn(uint32_t slot) const { return records_.data() + slot * slot_size_; }

  // Returns a slot for a row with this many uses, if the row deserves one. Link or Release must
  // follow. Dirty rows are candidates for eviction only with `dirty_victims`, which then gets their
  // ids. The caller writes those rows back and evicts them. `hand` is where the caller
  // samples next, and may start at any value.
  std::optional<uint32_t> Reserve(uint8_t uses, uint32_t& hand,
                                  std::vector<int64_t>* dirty_victims);
  // Makes a reserved slot visible under the id, or releases the slot if the id is cached already.
  void Link(int64_t id, SlotIndex::Entry entry, uint8_t uses);
  void Release(uint32_t slot);

  // Marks the id's record as changed or as saved, and returns the record. Null if it is not cached.
  std::byte* SetDirty(int64_t id, bool dirty);
  void Evict(int64_t id);
  // Removes the id's row, whose slot is free at once. Nobody may be using the slot.
  void Discard(int64_t id);

  // A closed shard neither gains nor loses rows, so that it can be copied.
  void SetClosed(bool closed);

 private:
  void Unlink(const SlotIndex::Place& place);
  void EvictLocked(const SlotIndex::Place& place);
  size_t free_count() const { return free_.size() + capacity_ - next_unused_; }

  SharedState& shared_;
  const Buffer records_;
  const size_t slot_size_;
  const uint32_t capacity_;
  SlotIndex index_;
  MissHistory history_;
  std::atomic<bool> has_room_ =
      true;  // Whether `free_count() > reserved_`, as a hint without the lock.

  alignas(64) std::mutex mutex_;  // Guards the members below, and changes to the index.
  bool closed_ = false;
  std::atomic<uint32_t> size_ = 0;
  uint32_t next_unused_ = 0;
  std::vector<uint32_t> free_;
  size_t reserved_ = 0;  // How many of the free slots are only for rows that win against a victim.
  std::vector<std::pair<uint64_t, uint32_t>> waiting_;  // Slots, after the epochs they wait for.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_SHARD_H_
