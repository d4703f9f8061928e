// Counts how often the ids that are not cached were asked for, so that the row cache can admit rows
// by frequency. It remembers about two ids for each slot, in two bytes each: a fingerprint and a
// small count. Unlike a count-min sketch, it does not take the ids of a long scan for repeats.

#ifndef LARDER_PS_INTERNAL_CACHE_MISS_HISTORY_H_
#define LARDER_PS_INTERNAL_CACHE_MISS_HISTORY_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/numbers/hash.h"

namespace larder::ps {

// Thread-safe without locks. Concurrent calls may lose a count, which does no harm.
class MissHistory {
 public:
  explicit MissHistory(size_t slots) : buckets_(slots * 9 / 4 / kWays + 1) {}

  size_t byte_size() const { return buckets_.size() * sizeof(Bucket); }

  // Adds to the id's count, makes the id the newest in its bucket, and returns the count.
  uint8_t Add(uint64_t hash, int uses) {
    Bucket& bucket = buckets_[BucketOf(hash, buckets_.size())];
    const int fingerprint = static_cast<uint16_t>(hash >> 8) & ~kMaxCount;
    // The older entries move back, up to the id's own entry or over the oldest.
    int carried = Get(bucket[0]);
    for (int way = 1; way < kWays && (carried & ~kMaxCount) != fingerprint; ++way) {
      const int next = Get(bucket[way]);
      Set(bucket[way], carried);
      carried = next;
    }
    if ((carried & ~kMaxCount) == fingerprint) uses += carried & kMaxCount;
    uses = std::clamp(uses, 0, kMaxCount);
    Set(bucket[0], fingerprint | uses);
    return static_cast<uint8_t>(uses);
  }

  void Forget(uint64_t hash) { Add(hash, -kMaxCount); }
  void Prefetch(uint64_t hash) { __builtin_prefetch(&buckets_[BucketOf(hash, buckets_.size())]); }

  // Replaces each count with `change(count)`.
  template <typename Change>
  void Transform(const Change& change) {
    for (Bucket& bucket : buckets_) {
      for (Entry& entry : bucket) {
        const int value = Get(entry);
        const int count = change(value & kMaxCount);
        if (count != (value & kMaxCount)) Set(entry, (value & ~kMaxCount) | count);
      }
    }
  }

  // Takes over a history of another size. Buckets are in the order of their hashes, so many ids
  // land in their new bucket.
  void Inherit(const MissHistory& other) {
    for (size_t i = 0; i < other.buckets_.size(); ++i) {
      Bucket& bucket = buckets_[(2 * i + 1) * buckets_.size() / (2 * other.buckets_.size())];
      for (int way = 0; way < kWays; ++way) Set(bucket[way], Get(other.buckets_[i][way]));
    }
  }

 private:
  static constexpr int kWays = 8;
  static constexpr int kMaxCount = 7;
  using Entry = std::atomic<uint16_t>;
  using Bucket = std::array<Entry, kWays>;  // The newest comes first.

  static int Get(const Entry& entry) { return entry.load(std::memory_order_relaxed); }
  static void Set(Entry& entry, int value) { entry.store(value, std::memory_order_relaxed); }

  std::vector<Bucket> buckets_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_MISS_HISTORY_H_
