// The row cache's eviction policy: S3-FIFO (Yang et al., SOSP 2023), extended so that it spares
// rows that are pinned or were prefetched for a coming batch.

#ifndef LARDER_PS_INTERNAL_CACHE_S3_FIFO_H_
#define LARDER_PS_INTERNAL_CACHE_S3_FIFO_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/numbers/hash.h"
#include "ps/internal/cache/flat_array.h"
#include "ps/internal/cache/slot_index.h"

namespace larder::ps {

// S3-FIFO's ghost queue, of keys that were recently evicted. It remembers roughly the last
// `capacity` hashes that it was given, in two bytes each.
class GhostQueue {
 public:
  GhostQueue() { Reset(0); }

  void Reset(size_t capacity);
  size_t capacity() const { return buckets_.size() * kWays; }
  size_t byte_size() const { return buckets_.byte_size(); }

  void Prefetch(uint64_t hash) const {
    __builtin_prefetch(&buckets_[BucketOf(hash, buckets_.size())]);
  }
  void Remember(uint64_t hash);
  // Returns whether the hash was remembered, and forgets the hash.
  bool Recall(uint64_t hash);

 private:
  static constexpr size_t kWays = 8;
  using Bucket = std::array<uint16_t, kWays>;  // Newest first; 0 is empty.

  FlatArray<Bucket> buckets_;
};

// Orders slots for eviction. A new row starts on probation in a small queue, and reaches the main
// queue only if it is used again, so a scan passes through without displacing frequently used rows.
// Thread-compatible; Touch, ForgetUses and Expect may also run concurrently for different slots.
class S3Fifo {
 public:
  enum class Queue : uint8_t { kSmall, kMain };

  struct Victim {
    uint32_t slot = kNoSlot;
    Queue queue = Queue::kSmall;
  };

  // Slots at or above `capacity` must have been removed.
  void Resize(size_t capacity);
  size_t byte_size() const { return links_.byte_size() + marks_.byte_size(); }

  void Insert(uint32_t slot, Queue queue, bool expected = false);
  void Remove(uint32_t slot);

  void Prefetch(uint32_t slot) const { __builtin_prefetch(&marks_[slot]); }

  // Counts a use, unless Expect has counted it already.
  void Touch(uint32_t slot) {
    Mark& mark = marks_[slot];
    if (mark.protected_passes > 0) {
      mark.protected_passes = 0;
    } else if (mark.uses < kMaxUses) {
      ++mark.uses;
    }
  }

  void ForgetUses(uint32_t slot) { marks_[slot].uses = 0; }

  // Counts a use that a prefetch announces. Protects the slot from eviction until that use, or for
  // a few passes through its queue if the use never comes.
  void Expect(uint32_t slot) {
    Mark& mark = marks_[slot];
    if (mark.uses < kMaxUses) ++mark.uses;
    mark.protected_passes = kMaxProtectedPasses;
  }

  // Removes and returns a slot that is not `in_use`, or kNoSlot if a short search finds none. If
  // the small queue is due to give up a slot but its oldest slot is in use or expected, the main
  // queue is searched only with `force`.
  Victim Evict(bool force, absl::FunctionRef<bool(uint32_t slot)> in_use);

  // The next slots that a queue will offer for eviction, so that the caller can prefetch their
  // metadata into the CPU cache. All are kNoSlot if the queue is empty. Prefetches the policy's own
  // metadata for the last of the slots.
  std::array<uint32_t, 4> Upcoming(Queue queue);

 private:
  static constexpr uint8_t kMaxUses = 3;
  static constexpr uint8_t kMaxProtectedPasses = 3;

  struct Mark {
    uint8_t uses : 2 = 0;
    uint8_t protected_passes : 2 = 0;
    Queue queue : 1 = Queue::kSmall;
  };
  struct Link {
    uint32_t older = kNoSlot;
    uint32_t newer = kNoSlot;
  };
  // A queue, as a circular list of slots: the newest slot comes just before the oldest.
  struct Ring {
    uint32_t oldest = kNoSlot;
    size_t size = 0;
  };

  Ring& RingOf(Queue queue) { return queue == Queue::kSmall ? small_ : main_; }
  // Returns whether the ring's oldest slot is in use or expected. If so, that slot becomes the
  // newest.
  bool Spare(Ring& ring, absl::FunctionRef<bool(uint32_t)> in_use);
  Victim Take(Queue queue);
  Victim EvictFromMain(absl::FunctionRef<bool(uint32_t)> in_use);

  FlatArray<Link> links_;
  FlatArray<Mark> marks_;
  Ring small_;
  Ring main_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_S3_FIFO_H_
