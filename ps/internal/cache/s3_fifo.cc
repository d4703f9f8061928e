#include "ps/internal/cache/s3_fifo.h"

#include <algorithm>

namespace larder::ps {
namespace {

// The small queue is a tenth of the slots.
constexpr size_t kSmallShare = 10;
// How many uses in the small queue promote a slot to the main queue.
constexpr int kUsesToStay = 1;
constexpr int kMaxSpared = 16;
// The ghost queue's least size, which lets even a slab with no slots notice that it would have
// hits.
constexpr size_t kMinGhosts = 32;

uint16_t TagOf(uint64_t hash) { return std::max<uint16_t>(static_cast<uint16_t>(hash), 1); }

}  // namespace

void GhostQueue::Reset(size_t capacity) { buckets_.Reset(std::max(capacity, kMinGhosts) / kWays); }

void GhostQueue::Remember(uint64_t hash) {
  Bucket& bucket = buckets_[BucketOf(hash, buckets_.size())];
  std::shift_right(bucket.begin(), bucket.end(), 1);
  bucket.front() = TagOf(hash);
}

bool GhostQueue::Recall(uint64_t hash) {
  Bucket& bucket = buckets_[BucketOf(hash, buckets_.size())];
  auto* const found = std::ranges::find(bucket, TagOf(hash));
  if (found == bucket.end()) return false;
  std::shift_left(found, bucket.end(), 1);
  bucket.back() = 0;
  return true;
}

void S3Fifo::Resize(size_t capacity) {
  links_.Resize(capacity);
  marks_.Resize(capacity);
}

void S3Fifo::Insert(uint32_t slot, Queue queue, bool expected) {
  Mark mark;
  mark.protected_passes = expected ? kMaxProtectedPasses : 0;
  mark.queue = queue;
  marks_[slot] = mark;
  Ring& ring = RingOf(queue);
  if (ring.size++ == 0) {
    ring.oldest = slot;
    links_[slot] = {slot, slot};
    return;
  }
  const uint32_t newest = links_[ring.oldest].older;
  links_[slot] = {.older = newest, .newer = ring.oldest};
  links_[newest].newer = slot;
  links_[ring.oldest].older = slot;
}

void S3Fifo::Remove(uint32_t slot) {
  Ring& ring = RingOf(marks_[slot].queue);
  const Link link = links_[slot];
  links_[link.older].newer = link.newer;
  links_[link.newer].older = link.older;
  if (ring.oldest == slot) ring.oldest = link.newer;
  --ring.size;
}

S3Fifo::Victim S3Fifo::Evict(bool force, absl::FunctionRef<bool(uint32_t)> in_use) {
  while (small_.size > 0 && (small_.size >= marks_.size() / kSmallShare || main_.size == 0)) {
    const uint32_t slot = small_.oldest;
    if (const Mark mark = marks_[slot]; mark.uses >= kUsesToStay) {
      Remove(slot);
      Insert(slot, Queue::kMain, mark.protected_passes > 0);
      continue;
    }
    if (!Spare(small_, in_use)) return Take(Queue::kSmall);
    if (!force) return {};
    break;
  }
  return EvictFromMain(in_use);
}

std::array<uint32_t, 4> S3Fifo::Upcoming(Queue queue) {
  std::array<uint32_t, 4> slots;
  slots.fill(kNoSlot);
  if (RingOf(queue).size == 0) return slots;
  slots[0] = RingOf(queue).oldest;
  for (size_t i = 1; i < slots.size(); ++i) slots[i] = links_[slots[i - 1]].newer;
  __builtin_prefetch(&links_[slots.back()]);
  Prefetch(slots.back());
  return slots;
}

S3Fifo::Victim S3Fifo::EvictFromMain(absl::FunctionRef<bool(uint32_t)> in_use) {
  for (size_t spared = 0;
       spared < std::min<size_t>(kMaxSpared, main_.size * kMaxUses + 1) && main_.size > 0;) {
    if (Spare(main_, in_use)) {
      ++spared;
      continue;
    }
    Mark& mark = marks_[main_.oldest];
    if (mark.uses == 0) return Take(Queue::kMain);
    --mark.uses;
    main_.oldest = links_[main_.oldest].newer;
  }
  return {};
}

bool S3Fifo::Spare(Ring& ring, absl::FunctionRef<bool(uint32_t)> in_use) {
  if (!in_use(ring.oldest)) {
    Mark& mark = marks_[ring.oldest];
    if (mark.protected_passes == 0) return false;
    --mark.protected_passes;
  }
  ring.oldest = links_[ring.oldest].newer;
  return true;
}

S3Fifo::Victim S3Fifo::Take(Queue queue) {
  const uint32_t slot = RingOf(queue).oldest;
  Remove(slot);
  return {slot, queue};
}

}  // namespace larder::ps
