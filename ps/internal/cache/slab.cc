#include "ps/internal/cache/slab.h"

#include <bit>
#include <utility>

namespace larder::ps {

Slab::Slab(size_t record_size) : record_size_(record_size) {}

size_t Slab::bookkeeping_size() const {
  return slots_.byte_size() + dirty_.byte_size() + index_.byte_size() + policy_.byte_size() +
         ghost_queue_.byte_size();
}

uint32_t Slab::Occupy(uint16_t table, int64_t id) {
  const uint32_t number = first_free_;
  CacheSlot& slot = slots_[number];
  first_free_ = static_cast<uint32_t>(slot.id);
  slot = {.id = id, .address = slot.address, .table = table, .state = CacheSlot::State::kEmpty};
  index_.Insert(HashOf(table, id), number);
  return number;
}

void Slab::Vacate(uint32_t number) {
  CacheSlot& slot = slots_[number];
  index_.Erase(HashOf(slot.table, slot.id), number);
  SetDirty(number, false);
  slot.state = CacheSlot::State::kFree;
  if (number < usable_) slot.id = std::exchange(first_free_, number);
}

uint32_t Slab::ChooseVictim(bool force) {
  const S3Fifo::Victim victim =
      policy_.Evict(force, [&](uint32_t slot) { return slots_[slot].in_use(); });
  if (victim.slot != kNoSlot && victim.queue == S3Fifo::Queue::kSmall) {
    ghost_queue_.Remember(HashOf(slots_[victim.slot].table, slots_[victim.slot].id));
  }
  // Evictions come in runs, so prefetch for the next victims. The key of `next[1]` is cheap to
  // read, since an earlier call prefetched its slot.
  if (const auto next = policy_.Upcoming(victim.queue); next[0] != kNoSlot) {
    __builtin_prefetch(&slots_[next[2]].state);
    __builtin_prefetch(&slots_[next[3]]);
    const uint64_t hash = HashOf(slots_[next[1]].table, slots_[next[1]].id);
    index_.Prefetch(hash);
    ghost_queue_.Prefetch(hash);
  }
  return victim.slot;
}

void Slab::SetDirty(uint32_t slot, bool dirty) {
  const uint64_t bit = uint64_t{1} << (slot % 64);
  dirty_[slot / 64] = dirty ? dirty_[slot / 64] | bit : dirty_[slot / 64] & ~bit;
}

uint32_t Slab::NextDirty(uint32_t slot) const {
  for (; slot < capacity(); slot = (slot / 64 + 1) * 64) {
    if (const uint64_t bits = dirty_[slot / 64] >> (slot % 64); bits != 0)
      return slot + std::countr_zero(bits);
  }
  return kNoSlot;
}

void Slab::AddChunk(Buffer memory, uint32_t count) {
  const uint32_t first = capacity();
  Resize(first + count);
  for (uint32_t i = 0; i < count; ++i) slots_[first + i].address = memory.data() + i * record_size_;
  chunks_.push_back({std::move(memory), first});
  ListFreeSlots();
}

void Slab::BeginRetiring() {
  usable_ = chunks_.back().first_slot;
  ListFreeSlots();
}

void Slab::ContinueRetiring(absl::FunctionRef<void(uint32_t)> evict) {
  bool all_free = true;
  for (uint32_t slot = usable_; slot < capacity(); ++slot) {
    if (slots_[slot].state != CacheSlot::State::kFree && !slots_[slot].in_use()) evict(slot);
    all_free = all_free && slots_[slot].state == CacheSlot::State::kFree;
  }
  if (!all_free) return;
  chunks_.pop_back();
  Resize(usable_);
}

void Slab::Resize(uint32_t capacity) {
  constexpr uint32_t kLookahead = 16;
  usable_ = capacity;
  slots_.Resize(capacity);
  dirty_.Resize((capacity + 63) / 64);
  policy_.Resize(capacity);
  ghost_queue_.Reset(capacity);
  index_.Reset(capacity);
  const auto hash_at = [&](uint32_t slot) { return HashOf(slots_[slot].table, slots_[slot].id); };
  for (uint32_t slot = 0; slot < capacity; ++slot) {
    if (slot + kLookahead < capacity) index_.Prefetch(hash_at(slot + kLookahead));
    if (slots_[slot].state != CacheSlot::State::kFree) index_.Insert(hash_at(slot), slot);
  }
}

void Slab::ListFreeSlots() {
  first_free_ = kNoSlot;
  for (uint32_t slot = usable_; slot-- > 0;) {
    if (slots_[slot].state == CacheSlot::State::kFree)
      slots_[slot].id = std::exchange(first_free_, slot);
  }
}

}  // namespace larder::ps
