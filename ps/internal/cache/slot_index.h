// The row cache's hash index, which maps the hash of a key (a table and an id) to the number of the
// slot that holds the key.

#ifndef LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_
#define LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_

#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/numbers/hash.h"
#include "ps/internal/cache/flat_array.h"

namespace larder::ps {

inline constexpr uint32_t kNoSlot = std::numeric_limits<uint32_t>::max();

// An open-addressing table with linear probing, at most five eighths full. An entry holds the upper
// half of the hash and the slot number, and the caller keeps the keys. Thread-compatible.
class SlotIndex {
 public:
  SlotIndex() { Reset(0); }

  // Empties the index and makes room for `capacity` slots.
  void Reset(size_t capacity) { entries_.Reset(capacity * 8 / 5 + 1); }

  size_t byte_size() const { return entries_.byte_size(); }

  void Prefetch(uint64_t hash) const { __builtin_prefetch(&entries_[HomeOf(hash)]); }

  // The first slot under `hash` that `matches` accepts, or kNoSlot.
  template <typename Predicate>
  uint32_t Find(uint64_t hash, Predicate matches) const {
    for (size_t i = HomeOf(hash); entries_[i].slot != kNoSlot; i = After(i)) {
      if (entries_[i].tag == hash >> 32 && matches(entries_[i].slot)) return entries_[i].slot;
    }
    return kNoSlot;
  }

  void Insert(uint64_t hash, uint32_t slot) {
    size_t i = HomeOf(hash);
    while (entries_[i].slot != kNoSlot) i = After(i);
    entries_[i] = {static_cast<uint32_t>(hash >> 32), slot};
  }

  // The entry must exist. Later entries shift back to fill the gap, so there are no tombstones.
  void Erase(uint64_t hash, uint32_t slot) {
    size_t hole = HomeOf(hash);
    while (entries_[hole].slot != slot) hole = After(hole);
    for (size_t i = After(hole); entries_[i].slot != kNoSlot; i = After(i)) {
      // Unsigned differences order positions around the ring.
      if (i - HomeOf(uint64_t{entries_[i].tag} << 32) >= i - hole) {
        entries_[hole] = entries_[i];
        hole = i;
      }
    }
    entries_[hole] = {};
  }

 private:
  struct Entry {
    uint32_t tag = 0;
    uint32_t slot = kNoSlot;
  };

  size_t HomeOf(uint64_t hash) const { return BucketOf(hash, entries_.size()); }
  size_t After(size_t i) const { return i + 1 == entries_.size() ? 0 : i + 1; }

  FlatArray<Entry> entries_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_
