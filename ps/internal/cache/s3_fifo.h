// The eviction policy: S3-FIFO (Yang et al., SOSP 2023), extended to rows in use and lookahead.

#ifndef LARDER_PS_INTERNAL_CACHE_S3_FIFO_H_
#define LARDER_PS_INTERNAL_CACHE_S3_FIFO_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/hash.h"
#include "ps/internal/cache/flat_array.h"
#include "ps/internal/cache/slot_index.h"

namespace larder::ps {

// Remembers roughly the last `capacity` hashes that it was given, in two bytes each.
class History {
 public:
  History() { Reset(0); }

  void Reset(size_t capacity);
  size_t capacity() const { return buckets_.size() * kWays; }
  size_t byte_size() const { return buckets_.byte_size(); }

  void Prefetch(uint64_t hash) const {
    __builtin_prefetch(&buckets_[BucketOf(hash, buckets_.size())]);
  }
  void Remember(uint64_t hash);
  // Whether the hash was remembered. It no longer is.
  bool Recall(uint64_t hash);

 private:
  static constexpr size_t kWays = 8;
  using Bucket = std::array<uint16_t, kWays>;  // Newest first; 0 is empty.

  FlatArray<Bucket> buckets_;
};

// Orders slots for eviction. A new row is on probation in a small queue, and reaches the main queue
// only if it is used again, so a scan passes through without displacing the rows that matter.
// Thread-compatible; Touch, ForgetUses and Expect may also run at once for different slots.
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
    if (mark.reprieves > 0) {
      mark.reprieves = 0;
    } else if (mark.uses < kMaxUses) {
      ++mark.uses;
    }
  }

  void ForgetUses(uint32_t slot) { marks_[slot].uses = 0; }

  // Counts a coming use, and spares the slot until then, or for a few rounds if it never comes.
  void Expect(uint32_t slot) {
    Mark& mark = marks_[slot];
    if (mark.uses < kMaxUses) ++mark.uses;
    mark.reprieves = kMaxReprieves;
  }

  // Removes and returns a slot that is not `in_use`, or kNoSlot if a short search finds none. While
  // probation is full of rows in use, only a caller that `insists` gets room from the main queue.
  Victim Evict(bool insists, absl::FunctionRef<bool(uint32_t slot)> in_use);

  // The slots that a queue will offer next, for the sake of the processor's cache; kNoSlot if it is
  // empty. Prefetches what the policy needs of the last.
  std::array<uint32_t, 4> Upcoming(Queue queue);

 private:
  static constexpr uint8_t kMaxUses = 3;
  static constexpr uint8_t kMaxReprieves = 3;

  struct Mark {
    uint8_t uses : 2 = 0;
    uint8_t reprieves : 2 = 0;
    Queue queue : 1 = Queue::kSmall;
  };
  struct Link {
    uint32_t older = kNoSlot;
    uint32_t newer = kNoSlot;
  };
  // Its slots form a ring, so the newest is the one before the oldest.
  struct Ring {
    uint32_t oldest = kNoSlot;
    size_t size = 0;
  };

  Ring& RingOf(Queue queue) { return queue == Queue::kSmall ? small_ : main_; }
  // Whether the ring's oldest slot is in use or expected. If so, it becomes the newest.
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
