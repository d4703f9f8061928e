// Counts how often the ids that are not cached were asked for, so that the row cache can admit rows
// by frequency. It remembers nearly two ids for each slot, in two bytes each: a fingerprint and a
// small count. Unlike a count-min sketch, it does not take the ids of a long scan for repeats.

#ifndef LARDER_PS_INTERNAL_CACHE_MISS_HISTORY_H_
#define LARDER_PS_INTERNAL_CACHE_MISS_HISTORY_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/numbers/hash.h"

namespace larder::ps {

// Thread-safe without locks. Concurrent calls may lose a count, which does no harm.
class MissHistory {
 public:
  explicit MissHistory(size_t slots) : buckets_(slots * 15 / 32 + 1) {}

  size_t byte_size() const { return buckets_.size() * sizeof(uint64_t); }

  struct Entry {
    uint8_t uses = 0;
    bool evicted = false;  // Whether the id's row was cached until it was last added.
  };

  // Adds to the id's count and makes the id the newest in its bucket. Returns what it had before.
  Entry Add(uint64_t hash, int uses, bool evicted = false) {
    std::atomic<uint64_t>& bucket = buckets_[BucketOf(hash, buckets_.size())];
    const uint64_t entries = bucket.load(std::memory_order_relaxed);
    const uint64_t fingerprint = hash >> 8 & kFingerprint;
    // The lowest bit of `matches` marks the first entry that has the fingerprint.
    const uint64_t differences = (entries ^ fingerprint * kEach) & kFingerprint * kEach;
    const uint64_t matches = (differences - kEach) & ~differences & kEach << 15;
    // That entry gives way, or else the oldest entry.
    const int shift = std::countr_zero(matches | uint64_t{1} << 63) - 15;
    const uint64_t old = (entries >> shift) * (matches != 0);
    const uint64_t entry = fingerprint | (evicted ? kEvicted : 0) |
                           std::clamp<int>(uses + static_cast<int>(old & kMaxCount), 0, kMaxCount);
    const uint64_t newer = (uint64_t{1} << shift) - 1;
    bucket.store((entries & ~newer << 16) | (entries & newer) << 16 | entry,
                 std::memory_order_relaxed);
    return {static_cast<uint8_t>(old & kMaxCount), (old & kEvicted) != 0};
  }

  void Forget(uint64_t hash) { Add(hash, -int{kMaxCount}); }
  void Prefetch(uint64_t hash) { __builtin_prefetch(&buckets_[BucketOf(hash, buckets_.size())]); }

  // Calls `visit` with each count, and then halves the count if asked to.
  template <typename Visit>
  void Survey(bool halve, const Visit& visit) {
    for (std::atomic<uint64_t>& bucket : buckets_) {
      const uint64_t entries = bucket.load(std::memory_order_relaxed);
      const uint64_t counts = entries & kMaxCount * kEach;
      for (int shift = 0; shift < 64; shift += 16) visit(counts >> shift & kMaxCount);
      if (halve)
        bucket.store(entries - counts + (counts >> 1 & kMaxCount * kEach),
                     std::memory_order_relaxed);
    }
  }

  // Takes over a history of another size. Buckets are in the order of their hashes, so many ids
  // land in their new bucket.
  void Inherit(const MissHistory& other) {
    for (size_t i = 0; i < other.buckets_.size(); ++i) {
      buckets_[(2 * i + 1) * buckets_.size() / (2 * other.buckets_.size())].store(
          other.buckets_[i], std::memory_order_relaxed);
    }
  }

 private:
  // The bits of an entry.
  static constexpr uint64_t kMaxCount = 7;
  static constexpr uint64_t kEvicted = 8;
  static constexpr uint64_t kFingerprint = 0xfff0;
  static constexpr uint64_t kEach = 0x0001'0001'0001'0001;  // A 1 in each entry of a bucket.

  // A bucket is four entries of 16 bits, with the newest entry in the lowest bits.
  std::vector<std::atomic<uint64_t>> buckets_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_MISS_HISTORY_H_
