// The hash index that maps the ids of cached rows to their slots, and counts the rows' uses.
//
// A bucket is one cache line: seven entries, their use counts, and the number of ids that found the
// bucket full and went on. An id tries its home bucket, a second bucket that its hash also chooses,
// and then the buckets after that. An entry is one word and never moves, so readers need no lock,
// and never miss an id that was inserted before they began. The buckets are a flat array without
// pointers, which a device's kernel could probe in the same way.

#ifndef LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_
#define LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/numbers/hash.h"

#if defined(__SSE2__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>
#define LARDER_PS_COMPARES_VECTORS
#endif

namespace larder::ps {

// The salt only has to differ from those that stores and samplers use, whose choice of ids would
// otherwise crowd some of the buckets.
inline uint64_t CacheHashOf(int64_t id) { return HashOf(0x1a2de2, id); }

struct alignas(8) SlotEntry {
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

  using Entry = SlotEntry;
  struct alignas(64) Bucket {
    std::array<std::atomic<Entry>, kWays> entries;
    // For each entry, 16 minus its use count, or 0 if the entry is empty. Readers change these
    // without synchronisation, since a lost use does no harm.
    std::array<std::atomic<uint8_t>, kWays> coldness;
    // Two counts of four bits, each for half of the ids. A count sticks at its maximum.
    std::atomic<uint8_t> overflows;
  };
  // A copy of an entry, and where the entry lies. False if there is no such entry.
  struct Place {
    explicit operator bool() const { return entry.occupied != 0; }
    void Store() const { bucket->entries[way] = entry; }
    uint8_t uses() const {
      return kMaxUses + 1 -
             std::max<uint8_t>(bucket->coldness[way].load(std::memory_order_relaxed), 1);
    }
    void set_uses(int uses) const {
      bucket->coldness[way].store(kMaxUses + 1 - uses, std::memory_order_relaxed);
    }
    // A full count is not written again, so the lines of hot rows stay shared between the cores.
    bool saturated() const { return bucket->coldness[way].load(std::memory_order_relaxed) <= 1; }
    void AddUse() const { set_uses(std::min<int>(uses() + 1, kMaxUses)); }

    Entry entry;
    Bucket* bucket = nullptr;
    int way = 0;
  };

  // A full index fills three quarters of its entries. Unless `wide`, ids must lie in [0, 2^32).
  SlotIndex(size_t slots, bool wide)
      : buckets_(slots * 4 / 3 / kWays + 1), high_bits_(wide ? slots + 1 : 0), wide_(wide) {}

  size_t byte_size() const {
    return buckets_.size() * sizeof(Bucket) + high_bits_.size() * sizeof(uint32_t);
  }
  Bucket& HomeOf(uint64_t hash) { return buckets_[BucketOf(hash, buckets_.size())]; }
  Bucket& SecondOf(uint64_t hash) { return HomeOf(hash * 0x9e3779b97f4a7c15); }
  static Place At(Bucket& bucket, int way) { return {bucket.entries[way], &bucket, way}; }

  int64_t IdOf(Entry entry) const {
    const uint64_t high = wide_ ? high_bits_[entry.slot].load(std::memory_order_relaxed) : 0;
    return static_cast<int64_t>(high << 32 | entry.low_bits);
  }

  // Returns the entry of the home bucket that is likeliest to be the id's, without any branch.
  static Place Guess(int64_t id, Bucket& home) {
    return At(home, std::countr_zero(MatchingWays(home, id) | 1U << (kWays - 1)));
  }
  bool Holds(const Place& place, int64_t id) const {
    return place.entry.occupied & (IdOf(place.entry) == id);
  }

  Place Find(int64_t id) {
    const uint64_t hash = CacheHashOf(id);
    Bucket* bucket = &HomeOf(hash);
    for (size_t step = 0; step <= buckets_.size(); bucket = Next(bucket, step++, hash)) {
      for (unsigned ways = MatchingWays(*bucket, id); ways != 0; ways &= ways - 1) {
        if (const Place place = At(*bucket, std::countr_zero(ways)); Holds(place, id)) return place;
      }
      if ((bucket->overflows >> OverflowShift(hash) & kMaxOverflows) == 0) break;
    }
    return {};
  }

  // Returns the least used entry of the two buckets after bucket number `hand`, and moves the hand.
  Place SampleLeastUsed(uint32_t& hand) {
    if (hand >= buckets_.size()) hand %= buckets_.size();
    const std::array sample = {After(&buckets_[hand]), After(After(&buckets_[hand]))};
    hand += 2;
    int best = 0;
#pragma GCC unroll 14
    for (int i = 0; i < 2 * kWays; ++i)
      best = std::max(
          best, sample[i / kWays]->coldness[i % kWays].load(std::memory_order_relaxed) << 4 | i);
    const Place place = At(*sample[(best & 15) / kWays], (best & 15) % kWays);
    if (!place) place.set_uses(kMaxUses + 1);  // A reader may have counted a use too late.
    return place;
  }

  // The id must be absent, and the entry's slot unused.
  void Insert(int64_t id, Entry entry, uint8_t uses) {
    entry.low_bits = static_cast<uint32_t>(id);
    entry.occupied = 1;
    if (wide_) high_bits_[entry.slot].store(id >> 32, std::memory_order_relaxed);
    const uint64_t hash = CacheHashOf(id);
    Bucket* bucket = &HomeOf(hash);
    for (size_t step = 0;; bucket = Next(bucket, step++, hash)) {
      for (int way = 0; way < kWays; ++way) {
        if (At(*bucket, way)) continue;
        const Place place{entry, bucket, way};
        place.set_uses(uses);
        return place.Store();
      }
      CountOverflow(*bucket, hash, 1);
    }
  }

  void Erase(const Place& place) {
    place.bucket->entries[place.way] = Entry();
    place.set_uses(kMaxUses + 1);
    const uint64_t hash = CacheHashOf(IdOf(place.entry));
    Bucket* bucket = &HomeOf(hash);
    for (size_t step = 0; bucket != place.bucket; bucket = Next(bucket, step++, hash))
      CountOverflow(*bucket, hash, -1);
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
  static constexpr int kMaxOverflows = 15;
  static int OverflowShift(uint64_t hash) { return (hash >> 8 & 1) * 4; }
  static void CountOverflow(Bucket& bucket, uint64_t hash, int change) {
    if ((bucket.overflows >> OverflowShift(hash) & kMaxOverflows) < kMaxOverflows)
      bucket.overflows += change * (1 << OverflowShift(hash));
  }
  Bucket* Next(Bucket* bucket, size_t step, uint64_t hash) {
    return step == 0 ? &SecondOf(hash) : After(bucket);
  }

  // A bit for each entry whose low bits are the id's. The vector loads are not atomic, but they
  // read an entry that is not being changed correctly, and callers load the entry again.
  static unsigned MatchingWays(const Bucket& bucket, int64_t id) {
    unsigned ways = 0;
#ifdef LARDER_PS_COMPARES_VECTORS
    const auto* const words = reinterpret_cast<const float*>(&bucket);
    for (int way = 0; way < kWays; way += 4) {
      const __m128 low_bits = _mm_shuffle_ps(
          _mm_load_ps(words + 2 * way), _mm_load_ps(words + 2 * way + 4), _MM_SHUFFLE(2, 0, 2, 0));
      const __m128i equal =
          _mm_cmpeq_epi32(_mm_castps_si128(low_bits), _mm_set1_epi32(static_cast<int>(id)));
      ways |= _mm_movemask_ps(_mm_castsi128_ps(equal)) << way;
    }
#else
    for (int way = 0; way < kWays; ++way)
      ways |= unsigned{bucket.entries[way].load().low_bits == static_cast<uint32_t>(id)} << way;
#endif
    return ways & ((1U << kWays) - 1);
  }
  Bucket* After(Bucket* bucket) {
    return bucket == &buckets_.back() ? buckets_.data() : bucket + 1;
  }

  std::vector<Bucket> buckets_;
  std::vector<std::atomic<uint32_t>> high_bits_;  // Of each slot's id.
  const bool wide_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_SLOT_INDEX_H_
