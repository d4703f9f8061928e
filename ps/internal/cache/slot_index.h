// The hash index that maps the ids of cached rows to their slots, and counts the rows' uses.
//
// A bucket is one cache line: seven entries, their use counts, and the number of ids that found the
// bucket full and went on to the next. An entry is one word and never moves, so readers need no
// lock, and never miss an id that was inserted before they began. The buckets are a flat array
// without pointers, which a device's kernel could probe in the same way.

#ifndef LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_
#define LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/numbers/hash.h"

namespace larder::ps {

// The salt only has to differ from those that stores and samplers use, whose choice of ids would
// otherwise crowd some of the buckets.
inline uint64_t CacheHashOf(int64_t id) { return HashOf(0x1a2de2, id); }

struct alignas(8) IndexEntry {
  uint32_t low_bits = 0;  // Of the id.
  uint32_t slot : 29 = 0;
  uint32_t occupied : 1 = 0;
  uint32_t dirty : 1 = 0;    // The record differs from the store's.
  uint32_t unknown : 1 = 0;  // The record is a substitute, since the store lacks the id.
};

// One thread at a time may insert, erase or change entries, while any others read.
class SlotIndex {
 public:
  static constexpr int kWays = 7;
  static constexpr uint8_t kMaxUses = 15;
  static constexpr int64_t kMaxSlots = int64_t{1} << 29;

  using Entry = IndexEntry;
  struct alignas(64) Bucket {
    std::array<std::atomic<Entry>, kWays> entries;
    // Readers change the counts without synchronisation, since a lost use does no harm.
    std::array<std::atomic<uint8_t>, kWays> counts;
    std::atomic<uint8_t> overflows;  // Sticks at its maximum.
  };
  // A copy of an entry, and where the entry lies. False if there is no such entry.
  struct Place {
    explicit operator bool() const { return entry.occupied != 0; }
    void Store() const { bucket->entries[way] = entry; }
    uint8_t uses() const { return bucket->counts[way].load(std::memory_order_relaxed); }
    void set_uses(uint8_t uses) const {
      bucket->counts[way].store(uses, std::memory_order_relaxed);
    }

    Entry entry;
    Bucket* bucket = nullptr;
    int way = 0;
  };

  // A full index fills four fifths of its entries. Unless `wide`, ids must lie in [0, 2^32).
  SlotIndex(size_t slots, bool wide)
      : buckets_(slots * 5 / 4 / kWays + 1), high_bits_(wide ? slots : 0), wide_(wide) {}

  size_t bucket_count() const { return buckets_.size(); }
  size_t byte_size() const {
    return buckets_.size() * sizeof(Bucket) + high_bits_.size() * sizeof(uint32_t);
  }
  Bucket& HomeOf(uint64_t hash) { return buckets_[BucketOf(hash, buckets_.size())]; }
  Place At(Bucket& bucket, int way) { return {bucket.entries[way], &bucket, way}; }
  Place At(size_t bucket, int way) { return At(buckets_[bucket], way); }

  int64_t IdOf(Entry entry) const {
    const uint64_t high = wide_ ? high_bits_[entry.slot].load(std::memory_order_relaxed) : 0;
    return static_cast<int64_t>(high << 32 | entry.low_bits);
  }

  Place Find(int64_t id) { return Find(id, HomeOf(CacheHashOf(id))); }
  [[gnu::always_inline]] Place Find(int64_t id, Bucket& home) {
    Bucket* bucket = &home;
    do {
      // All ways are compared before the first branch, which could not be predicted.
      unsigned ways = 0;
#pragma GCC unroll 7
      for (int way = 0; way < kWays; ++way) {
        const Entry entry = bucket->entries[way].load(std::memory_order_relaxed);
        ways |= static_cast<unsigned>(entry.low_bits == static_cast<uint32_t>(id)) << way;
      }
      for (; ways != 0; ways &= ways - 1) {
        if (const Place place = At(*bucket, std::countr_zero(ways));
            place && IdOf(place.entry) == id)
          return place;
      }
    } while (bucket->overflows > 0 && (bucket = After(bucket)) != &home);
    return {};
  }

  // The id must be absent, and the entry's slot unused.
  void Insert(int64_t id, Entry entry, uint8_t uses) {
    entry.low_bits = static_cast<uint32_t>(id);
    entry.occupied = 1;
    if (wide_) high_bits_[entry.slot].store(id >> 32, std::memory_order_relaxed);
    for (Bucket* bucket = &HomeOf(CacheHashOf(id));; bucket = After(bucket)) {
      for (int way = 0; way < kWays; ++way) {
        if (At(*bucket, way)) continue;
        const Place place{entry, bucket, way};
        place.set_uses(uses);
        return place.Store();
      }
      if (bucket->overflows < UINT8_MAX) ++bucket->overflows;
    }
  }

  void Erase(const Place& place) {
    place.bucket->entries[place.way] = Entry();
    Bucket* bucket = &HomeOf(CacheHashOf(IdOf(place.entry)));
    for (; bucket != place.bucket; bucket = After(bucket)) {
      if (bucket->overflows < UINT8_MAX) --bucket->overflows;
    }
  }

  // Calls `visit` with the Place of each entry.
  template <typename Visit>
  void ForEach(const Visit& visit) {
    for (Bucket& bucket : buckets_) {
      for (int way = 0; way < kWays; ++way) {
        if (const Place place = At(bucket, way)) visit(place);
      }
    }
  }

 private:
  Bucket* After(Bucket* bucket) {
    return bucket == &buckets_.back() ? buckets_.data() : bucket + 1;
  }

  std::vector<Bucket> buckets_;
  std::vector<std::atomic<uint32_t>> high_bits_;  // Of each slot's id.
  const bool wide_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_
