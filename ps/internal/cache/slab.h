// A slab is the set of a cache tier's slots that have the same size. Each slot holds one record,
// which is a table row followed by its optimizer state. All tables whose records have that size,
// padding included, share the slab.

#ifndef LARDER_PS_INTERNAL_CACHE_SLAB_H_
#define LARDER_PS_INTERNAL_CACHE_SLAB_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/numbers/hash.h"
#include "device/context.h"
#include "ps/internal/cache/flat_array.h"
#include "ps/internal/cache/s3_fifo.h"
#include "ps/internal/cache/slot_index.h"

namespace larder::ps {

struct CacheSlot {
  enum class State : uint8_t {
    kFree,
    kEmpty,    // Has a key but no record. The next batch that needs the record loads it.
    kLoading,  // Being filled by the batch that claimed it.
    kReady,
    kWriting,  // Being written back.
  };
  // Whether the record is a substitute, because the store has no row for the id.
  enum class Unknown : uint8_t { kNo, kNotYetUsed, kUsed };

  bool busy() const { return state == State::kLoading || state == State::kWriting; }
  bool in_use() const { return pins > 0 || busy(); }

  int64_t id = 0;  // In a free slot, the number of the next free slot.
  std::byte* address = nullptr;
  uint32_t pins = 0;
  uint16_t table = 0;
  State state = State::kFree;
  Unknown unknown = Unknown::kNo;
};

// Manages the slots' keys, eviction order and memory, but never reads or writes a record. Memory is
// added in chunks of slots, and the newest chunk is released first. Thread-compatible.
class Slab {
 public:
  // An upper bound on the bookkeeping for one slot.
  static constexpr int64_t kSlotOverhead = 48;
  static constexpr int64_t kMaxSlots = int64_t{1} << 31;

  explicit Slab(size_t record_size);

  size_t record_size() const { return record_size_; }
  uint32_t capacity() const { return static_cast<uint32_t>(slots_.size()); }
  // The bytes that one slot, and all slots together, count against the budget.
  int64_t slot_cost() const { return static_cast<int64_t>(record_size_) + kSlotOverhead; }
  int64_t cost() const { return slot_cost() * capacity(); }
  size_t bookkeeping_size() const;

  CacheSlot& operator[](uint32_t slot) { return slots_[slot]; }
  const SlotIndex& index() const { return index_; }
  S3Fifo& policy() { return policy_; }
  GhostQueue& ghost_queue() { return ghost_queue_; }

  uint32_t Find(uint16_t table, int64_t id) const {
    return index_.Find(HashOf(table, id), [&](uint32_t slot) {
      return slots_[slot].id == id && slots_[slot].table == table;
    });
  }

  bool has_free_slot() const { return first_free_ != kNoSlot; }
  // Gives the key to a free slot, which becomes kEmpty, and returns the slot. The caller inserts
  // the slot into the eviction policy.
  uint32_t Occupy(uint16_t table, int64_t id);
  // Frees a slot that the policy no longer holds.
  void Vacate(uint32_t slot);
  // Takes a slot out of the eviction policy. If the slot was in the small queue, its key enters the
  // ghost queue. See S3Fifo::Evict.
  uint32_t ChooseVictim(bool force);

  bool dirty(uint32_t slot) const { return (dirty_[slot / 64] >> (slot % 64) & 1) != 0; }
  void SetDirty(uint32_t slot, bool dirty);
  // The first dirty slot at or after `slot`, or kNoSlot.
  uint32_t NextDirty(uint32_t slot) const;

  // Adds `count` slots whose records lie in `memory`. Must not be called while retiring().
  void AddChunk(Buffer memory, uint32_t count);

  // Starts to release the last chunk, by no longer handing out its slots. There must be a chunk.
  void BeginRetiring();
  bool retiring() const { return usable_ < capacity(); }
  // Calls `evict` for each slot of the retiring chunk that is occupied and not in use, and releases
  // the chunk if all its slots are then free.
  void ContinueRetiring(absl::FunctionRef<void(uint32_t slot)> evict);

 private:
  struct Chunk {
    Buffer memory;
    uint32_t first_slot = 0;
  };

  void Resize(uint32_t capacity);
  void ListFreeSlots();

  const size_t record_size_;
  std::vector<Chunk> chunks_;
  FlatArray<CacheSlot> slots_;
  FlatArray<uint64_t> dirty_;  // A bit for each slot.
  SlotIndex index_;
  S3Fifo policy_;
  GhostQueue ghost_queue_;
  uint32_t usable_ = 0;  // Slots from here on are retiring.
  uint32_t first_free_ = kNoSlot;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_SLAB_H_
