#include "ps/internal/cache/shard.h"

#include <algorithm>

namespace larder::ps {
namespace {

// A row that is missed this often and still loses wears the victim down. Otherwise a former hot set
// could block a new one until the next halving of all counts.
constexpr uint8_t kInsistentUses = 4;
// The slots that evictions have freed are reserved for rows that win against a victim. So is this
// share of the shard, since some batches have more such rows than the batch before.
constexpr uint32_t kSlotsPerSpare = 512;
// While a batch does not end, evictions stop once this share of the shard is waiting for it.
constexpr uint32_t kSlotsPerWaiting = 8;

}  // namespace

Shard::Shard(SharedState& shared, Buffer records, uint32_t capacity)
    : shared_(shared),
      records_(std::move(records)),
      slot_size_(shared.slot_size),
      capacity_(capacity),
      index_(capacity, shared.wide_ids),
      history_(capacity) {}

std::optional<uint32_t> Shard::Reserve(uint8_t uses, uint32_t& hand,
                                       std::vector<int64_t>* dirty_victims) {
  // Most rows lose, and find that out without the lock.
  SlotIndex::Place victim;
  const bool needs_victim = !has_room_;
  if (needs_victim) {
    if (uses < 2 && !shared_.aging.favours_recency()) return std::nullopt;
    victim = index_.SampleLeastUsed(hand);
    if (const uint8_t victim_uses = victim ? victim.uses() : 0; victim_uses >= uses) {
      if (uses >= kInsistentUses) victim.set_uses(victim_uses - 1);
      return std::nullopt;
    }
    if (victim.entry.dirty && dirty_victims == nullptr) {
      ++shared_.blocked_by_dirty;
      return std::nullopt;
    }
  }
  const std::scoped_lock lock(mutex_);
  if (closed_) return std::nullopt;
  auto ended = waiting_.begin();
  for (; ended != waiting_.end() && shared_.epochs.HasEnded(ended->first); ++ended)
    free_.push_back(ended->second);
  if (ended != waiting_.begin()) reserved_ = ended - waiting_.begin() + capacity_ / kSlotsPerSpare;
  waiting_.erase(waiting_.begin(), ended);

  const bool has_room = free_count() > reserved_;
  if (const bool more = free_count() > reserved_ + 1; more != has_room_) has_room_ = more;
  if (!has_room && !needs_victim) return std::nullopt;
  if (!has_room && victim && (victim = SlotIndex::At(*victim.bucket, victim.way))) {
    if (victim.entry.dirty && dirty_victims != nullptr) {
      victim.set_uses(uses);  // So that the next sample passes it over.
      dirty_victims->push_back(index_.IdOf(victim.entry));
    } else if (!victim.entry.dirty && waiting_.size() <= capacity_ / kSlotsPerWaiting) {
      EvictLocked(victim);
    }
  }
  if (free_count() == 0) return std::nullopt;
  if (!has_room) --reserved_;
  if (free_.empty()) return next_unused_++;
  const uint32_t slot = free_.back();
  free_.pop_back();
  return slot;
}

void Shard::Link(int64_t id, SlotIndex::Entry entry, uint8_t uses) {
  std::unique_lock lock(mutex_);
  if (closed_ || index_.Find(id)) {
    lock.unlock();
    return Release(entry.slot);
  }
  index_.Insert(id, entry, uses);
  ++size_;
}

void Shard::Release(uint32_t slot) {
  const std::scoped_lock lock(mutex_);
  waiting_.emplace_back(shared_.epochs.now(), slot);
}

std::byte* Shard::SetDirty(int64_t id, bool dirty) {
  const std::scoped_lock lock(mutex_);
  SlotIndex::Place place = index_.Find(id);
  if (!place) return nullptr;
  place.entry.dirty = dirty;
  place.entry.unknown = 0;
  place.Store();
  return RecordIn(place.entry.slot);
}

void Shard::Evict(int64_t id) {
  const std::scoped_lock lock(mutex_);
  if (const SlotIndex::Place place = index_.Find(id)) EvictLocked(place);
}

void Shard::Discard(int64_t id) {
  const std::scoped_lock lock(mutex_);
  if (const SlotIndex::Place place = index_.Find(id)) {
    Unlink(place);
    free_.push_back(place.entry.slot);
    has_room_ = true;
  }
}

void Shard::SetClosed(bool closed) {
  const std::scoped_lock lock(mutex_);
  closed_ = closed;
}

void Shard::Unlink(const SlotIndex::Place& place) {
  history_.Add(CacheHashOf(index_.IdOf(place.entry)), place.uses(), /*evicted=*/true);
  index_.Erase(place);
  --size_;
}

void Shard::EvictLocked(const SlotIndex::Place& place) {
  Unlink(place);
  waiting_.emplace_back(shared_.epochs.now(), uint32_t{place.entry.slot});
  ++shared_.evictions;
  ++shared_.aging.evictions;
}

}  // namespace larder::ps
