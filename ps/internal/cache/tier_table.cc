#include "ps/internal/cache/tier_table.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/status.h"

namespace larder::ps {
namespace {

// How many ids are hashed before the first is probed, so that their CPU cache misses overlap.
constexpr size_t kProbeBlock = 64;
// The page cache counts references for up to this many bytes of a file together, so threads that
// read from the same region would contend.
constexpr uint64_t kBytesPerRegion = uint64_t{2} << 20;
constexpr size_t kLookahead = 8;

}  // namespace

int64_t TierTable::Probe(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                         int64_t* addresses, bool count_uses,
                         absl::Span<std::vector<IdPosition>> misses,
                         std::vector<IdPosition>& unknown) {
  const size_t slot_size = shared_.slot_size;
  const size_t shard_mask = shards_.size() - 1;
  const bool padded = padding_id.has_value();
  const int64_t skipped = padding_id.value_or(0);
  int64_t padding = 0;
  // Each id's shard and home bucket are found, and the bucket is prefetched, a block ahead.
  std::array<Shard*, 2 * kProbeBlock> all_shards;
  std::array<SlotIndex::Bucket*, 2 * kProbeBlock> all_homes;
  const auto locate = [&](size_t position) {
    const uint64_t hash = CacheHashOf(ids[position]);
    Shard* const shard = all_shards[position % all_shards.size()] = shards_[hash & shard_mask];
    __builtin_prefetch(all_homes[position % all_homes.size()] = &shard->index().HomeOf(hash));
  };
  for (size_t i = 0; i < std::min(ids.size(), kProbeBlock); ++i) locate(i);
  std::array<int, kProbeBlock> ways;
  for (size_t first = 0; first < ids.size(); first += kProbeBlock, addresses += kProbeBlock) {
    const absl::Span<const int64_t> block = ids.subspan(first, kProbeBlock);
    Shard* const* const shards = &all_shards[first % all_shards.size()];
    SlotIndex::Bucket* const* const homes = &all_homes[first % all_homes.size()];
    // Whether an id hits cannot be predicted, so plain hits are found without a branch. The masks
    // have a bit for each id.
    uint64_t others = 0;
    uint64_t counted = 0;
    for (size_t i = 0; i < block.size(); ++i) {
      if (first + kProbeBlock + i < ids.size()) locate(first + kProbeBlock + i);
      const int64_t id = block[i];
      Shard& shard = *shards[i];
      const SlotIndex::Place place = SlotIndex::Guess(id, *homes[i]);
      const bool hit =
          shard.index().Holds(place, id) & (place.entry.unknown == 0) & !(padded & (id == skipped));
      addresses[i] =
          AddressOf(shard.RecordIn(0)) + static_cast<int64_t>(place.entry.slot * slot_size);
      ways[i] = place.way;
      others |= uint64_t{!hit} << i;
      counted |= static_cast<uint64_t>(hit & !place.saturated()) << i;
    }
    for (uint64_t rest = others; rest != 0; rest &= rest - 1) {
      const int i = std::countr_zero(rest);
      __builtin_prefetch(&shards[i]->index().SecondOf(CacheHashOf(block[i])));
    }
    for (; count_uses && counted != 0; counted &= counted - 1) {
      const int i = std::countr_zero(counted);
      SlotIndex::Place{.bucket = homes[i], .way = ways[i]}.AddUse();
    }
    for (; others != 0; others &= others - 1) {
      const int i = std::countr_zero(others);
      const int64_t id = block[i];
      if (id == padding_id) {
        addresses[i] = kNoRow;
        ++padding;
      } else if (const SlotIndex::Place place = shards[i]->index().Find(id)) {
        addresses[i] = AddressOf(shards[i]->RecordIn(place.entry.slot));
        if (count_uses && !place.saturated()) place.AddUse();
        if (place.entry.unknown) unknown.push_back({id, &addresses[i]});
      } else {
        misses[Mix(id * slot_size / kBytesPerRegion) & (misses.size() - 1)].push_back(
            {id, &addresses[i]});
      }
    }
  }
  return padding;
}

void TierTable::ReserveSlots(absl::Span<const int64_t> ids, bool admit, Incoming& incoming) {
  incoming.rows.clear();
  incoming.reservations.clear();
  if (!admit || last_load_failed_) {
    for (const int64_t id : ids) incoming.rows.push_back({id});
    return;
  }
  if (may_grow()) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) MakeRoomFor(ids.size());
  }
  // A table that is no longer written would keep its dirty rows for good.
  if (shared_.blocked_by_dirty > capacity()) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && !updating())
      FlushLocked().IgnoreError();
  }
  int64_t repeats = 0;
  int64_t refusals = 0;
  int64_t refused_returns = 0;
  int64_t evicted_returns = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t coming = CacheHashOf(ids[std::min(i + kLookahead, ids.size() - 1)]);
    ShardOf(coming).history().Prefetch(coming);
    const uint64_t hash = CacheHashOf(ids[i]);
    const MissHistory::Entry before = ShardOf(hash).history().Add(hash, 1);
    const uint8_t uses = before.uses + 1;
    // The free slots are left to a warm-up, unless the row has been missed before.
    if (uses > 1 || !warming_) {
      Offer(ids[i], uses, nullptr, incoming);
    } else {
      incoming.rows.push_back({ids[i]});
    }
    repeats += uses > 1;
    refusals += (uses > 1) & (incoming.rows.back().data == nullptr);
    refused_returns += (before.uses > 1) & !before.evicted;
    evicted_returns += before.evicted;
  }
  Aging& aging = shared_.aging;
  if (aging.favours_recency()) repeats = std::ssize(ids);
  if (repeats + evicted_returns == 0) return;
  tier_.AdvanceClock(repeats);
  aging.refusals += refusals;
  aging.refused_returns += refused_returns;
  aging.evicted_returns += evicted_returns;
}

void TierTable::Offer(int64_t id, uint8_t uses, std::vector<int64_t>* dirty_victims,
                      Incoming& incoming) {
  RowRef& row = incoming.rows.emplace_back(RowRef{id, nullptr, /*found=*/true});
  if (!shared_.wide_ids && id != static_cast<uint32_t>(id)) return;
  Shard& shard = ShardOf(CacheHashOf(id));
  if (incoming.rows.size() == 1) incoming.hand = static_cast<uint32_t>(HashOf(uses, id));
  if (const std::optional<uint32_t> slot = shard.Reserve(uses, incoming.hand, dirty_victims)) {
    row.data = shard.RecordIn(*slot);
    incoming.reservations.push_back({&shard, *slot, uses, incoming.rows.size() - 1});
    shard.history().Forget(CacheHashOf(id));
  }
}

void TierTable::Link(const Incoming& incoming, bool loaded, bool dirty) {
  // Every batch with misses reads the flag, so it is written only when it changes.
  if (const bool failed = !loaded; failed != last_load_failed_) last_load_failed_ = failed;
  for (const auto& [shard, slot, uses, position] : incoming.reservations) {
    const RowRef& row = incoming.rows[position];
    if (loaded && (row.found || !refuses_unknown_ids_)) {
      shard->Link(row.id, {.slot = slot, .dirty = dirty, .unknown = !row.found}, uses);
    } else {
      shard->Release(slot);
    }
  }
  if (!loaded || !refuses_unknown_ids_) return;
  // The retries of a refused batch must not make its unknown ids look popular.
  for (const RowRef& row : incoming.rows) {
    if (!row.found) ShardOf(CacheHashOf(row.id)).history().Forget(CacheHashOf(row.id));
  }
}

void TierTable::PrefetchBuckets(int64_t id) {
  const uint64_t hash = CacheHashOf(id);
  __builtin_prefetch(&ShardOf(hash).index().HomeOf(hash));
  __builtin_prefetch(&ShardOf(hash).index().SecondOf(hash));
}

void TierTable::MarkDirty(absl::Span<const int64_t> ids) {
  for (size_t i = 0; i < ids.size(); ++i) {
    PrefetchBuckets(ids[std::min(i + kLookahead, ids.size() - 1)]);
    Shard& shard = ShardOf(CacheHashOf(ids[i]));
    const SlotIndex::Place place = shard.index().Find(ids[i]);
    if (place && !place.entry.dirty) shard.SetDirty(ids[i], true);
  }
}

absl::Status TierTable::Write(absl::Span<const RowRef> rows) {
  Enable();
  tier_.Maintain();
  const std::scoped_lock lock(mutex_);
  shared_.blocked_by_dirty = 0;
  MakeRoomFor(rows.size());
  Incoming incoming;
  std::vector<RowRef> cached;
  std::vector<int64_t> addresses;
  std::vector<RowRef> uncached;
  std::vector<int64_t> victims;
  for (const RowRef& row : rows) {
    PrefetchBuckets(rows[std::min<size_t>(&row - rows.data() + kLookahead, rows.size() - 1)].id);
    const uint64_t hash = CacheHashOf(row.id);
    const std::byte* record = ShardOf(hash).SetDirty(row.id, true);
    if (record == nullptr) {
      // A write follows a lookup of the same row, so it does not count as another use.
      Offer(row.id, ShardOf(hash).history().Add(hash, 0).uses, &victims, incoming);
      record = incoming.rows.back().data;
    }
    (record == nullptr ? uncached : cached).push_back(row);
    if (record != nullptr) addresses.push_back(AddressOf(record));
  }
  const absl::Status copied = copier_.CopyIn(cached, addresses, below_);
  Link(incoming, copied.ok(), /*dirty=*/true);
  if (!copied.ok()) {
    for (const RowRef& row : cached) ShardOf(CacheHashOf(row.id)).Evict(row.id);
    return copied;
  }
  if (!uncached.empty()) LARDER_RETURN_IF_ERROR(below_.Write(uncached));

  std::vector<RowRef> outgoing;
  for (const int64_t id : victims) {
    if (std::byte* record = ShardOf(CacheHashOf(id)).SetDirty(id, true))
      outgoing.push_back({id, record});
  }
  LARDER_RETURN_IF_ERROR(Save(outgoing));
  for (const RowRef& row : outgoing) ShardOf(CacheHashOf(row.id)).Evict(row.id);
  return absl::OkStatus();
}

absl::Status TierTable::Flush() {
  const std::scoped_lock lock(mutex_);
  return FlushLocked();
}

absl::Status TierTable::FlushLocked() {
  shared_.blocked_by_dirty = 0;
  for (Shard* shard : shards_) {
    std::vector<RowRef> dirty;
    shard->index().ForEach([&](const SlotIndex::Place& place) {
      if (place.entry.dirty)
        dirty.push_back({shard->index().IdOf(place.entry), shard->RecordIn(place.entry.slot)});
    });
    LARDER_RETURN_IF_ERROR(Save(dirty));
    for (const RowRef& row : dirty) shard->SetDirty(row.id, false);
  }
  return absl::OkStatus();
}

void TierTable::Discard(absl::Span<const int64_t> ids, bool substitutes_too) {
  const std::scoped_lock lock(mutex_);
  for (const int64_t id : ids) ShardOf(CacheHashOf(id)).Discard(id);
  if (!substitutes_too) return;
  for (Shard* shard : shards_) {
    shard->index().ForEach([&](const SlotIndex::Place& place) {
      if (place.entry.unknown) shard->Discard(shard->index().IdOf(place.entry));
    });
  }
}

void TierTable::AppendHotRows(HotRows& rows) {
  for (const std::atomic<Shard*>& shard : shards_) {
    const Epochs::Guard epoch = tier_.epochs().Enter();
    SlotIndex& index = shard.load()->index();
    index.ForEach([&](const SlotIndex::Place& place) {
      if (place.entry.unknown) return;
      rows.ids.push_back(index.IdOf(place.entry));
      rows.uses.push_back(place.uses());
    });
  }
}

absl::Status TierTable::Warm(absl::Span<const UsedId> ids, RowStore& source) {
  const Epochs::Guard epoch = tier_.epochs().Enter();
  Incoming incoming;
  for (const UsedId& used : ids) {
    if (ShardOf(CacheHashOf(used.id)).index().Find(used.id)) continue;
    Offer(used.id, used.uses, nullptr, incoming);
    if (incoming.rows.back().data == nullptr) incoming.rows.pop_back();
  }
  const absl::Status status =
      RecordCopier(tier_.memory()).Load({{&source, absl::MakeSpan(incoming.rows)}}, nullptr);
  Link(incoming, status.ok());
  return status;
}

}  // namespace larder::ps
