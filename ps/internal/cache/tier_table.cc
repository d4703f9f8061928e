#include "ps/internal/cache/tier_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <memory>

#include "base/status.h"

namespace larder::ps {
namespace {

constexpr int64_t kBytesPerShard = int64_t{32} << 20;
constexpr int64_t kMaxShards = 256;  // The hash's lowest 8 bits choose the shard.
// Each step of growth copies the rows, so steps are few. Slots cost no host memory until first
// used.
constexpr int64_t kFirstBytes = int64_t{8} << 20;
constexpr int64_t kGrowthFactor = 8;
constexpr int64_t kMinGrowthDivisor = 32;
// How many ids are hashed before the first is probed, so that their CPU cache misses overlap.
constexpr size_t kProbeBlock = 64;
constexpr size_t kHistoryLookahead = 8;
constexpr size_t kBytesPerSave = size_t{4} << 20;

}  // namespace

TierTable::TierTable(Tier& tier, RowStore& below, const Options& options)
    : tier_(tier),
      below_(below),
      refuses_unknown_ids_(options.refuses_unknown_ids),
      family_{tier.epochs(), tier.memory().SlotSize(below.schema().record_size()),
              below.schema().keyed || below.schema().rows > UINT32_MAX},
      slot_cost_(static_cast<int64_t>(family_.slot_size) + Shard::OverheadOfSlot(family_.wide_ids)),
      shards_(std::bit_floor<size_t>(
          std::clamp<int64_t>(options.expected_bytes / kBytesPerShard, 1, kMaxShards))) {
  for (std::atomic<Shard*>& shard : shards_) shard = new Shard(family_, Buffer(), 0);
  tier_.Attach(*this);
}

TierTable::~TierTable() {
  tier_.Detach(*this);
  for (const Shard* shard : shards_) delete shard;
  tier_.Charge(-capacity_ * slot_cost_);
}

int64_t TierTable::CountRows() const {
  const Epochs::Guard epoch = tier_.epochs().Enter();
  int64_t rows = 0;
  for (const Shard* shard : shards_) rows += shard->size();
  return rows;
}

void TierTable::Enable() {
  if (enabled_) return;
  const std::scoped_lock lock(survey_mutex_);
  if (!enabled_.exchange(true)) histogram_.reset();
  tier_.ReviseQuotas();
}

void TierTable::Disable() {
  if (!enabled_ || !enabled_.exchange(false)) return;
  Clear();
  tier_.ReviseQuotas();
}

int64_t TierTable::Probe(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                         int64_t* addresses, bool count_uses,
                         absl::Span<std::vector<IdPosition>> misses,
                         std::vector<IdPosition>& unknown) {
  const size_t slot_size = family_.slot_size;
  const size_t shard_mask = shards_.size() - 1;
  const bool padded = padding_id.has_value();
  const int64_t skipped = padding_id.value_or(0);
  int64_t padding = 0;
  std::array<Shard*, kProbeBlock> shards;
  std::array<SlotIndex::Bucket*, kProbeBlock> homes;
  std::array<int, kProbeBlock> ways;
  for (size_t first = 0; first < ids.size(); first += kProbeBlock, addresses += kProbeBlock) {
    const absl::Span<const int64_t> block = ids.subspan(first, kProbeBlock);
    for (size_t i = 0; i < block.size(); ++i) {
      const uint64_t hash = CacheHashOf(block[i]);
      shards[i] = shards_[hash & shard_mask];
      homes[i] = &shards[i]->index().HomeOf(hash);
      __builtin_prefetch(homes[i]);
    }
    // Whether an id hits cannot be predicted, so plain hits are found without a branch. The masks
    // have a bit for each id.
    uint64_t others = 0;
    uint64_t counted = 0;
    for (size_t i = 0; i < block.size(); ++i) {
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
      } else if (const SlotIndex::Place place = shards[i]->index().Find(id, *homes[i])) {
        addresses[i] = AddressOf(shards[i]->RecordIn(place.entry.slot));
        if (count_uses && !place.saturated()) place.AddUse();
        if (place.entry.unknown) unknown.push_back({id, &addresses[i]});
      } else {
        misses[CacheHashOf(id) & (misses.size() - 1)].push_back({id, &addresses[i]});
      }
    }
  }
  return padding;
}

void TierTable::Expect(absl::Span<const int64_t> ids, bool admit, Incoming& incoming) {
  incoming.rows.clear();
  incoming.reservations.clear();
  if (!admit) {
    for (const int64_t id : ids) incoming.rows.push_back({id});
    return;
  }
  if (capacity_ < quota_) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) MakeRoomFor(ids.size());
  }
  int64_t repeated = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint64_t coming = CacheHashOf(ids[std::min(i + kHistoryLookahead, ids.size() - 1)]);
    ShardOf(coming).history().Prefetch(coming);
    const uint64_t hash = CacheHashOf(ids[i]);
    const uint8_t uses = ShardOf(hash).history().Add(hash, 1);
    repeated += uses > 1 ? 1 : 0;
    // The free slots are left to a warm-up, unless the row has been missed before.
    if (uses > 1 || !warming_) {
      Offer(ids[i], uses, nullptr, incoming);
    } else {
      incoming.rows.push_back({ids[i]});
    }
  }
  if (repeated > 0) tier_.AdvanceClock(repeated);
}

void TierTable::Offer(int64_t id, uint8_t uses, std::vector<int64_t>* dirty_victims,
                      Incoming& incoming) {
  RowRef& row = incoming.rows.emplace_back(RowRef{id, nullptr, /*found=*/true});
  if (!family_.wide_ids && id != static_cast<uint32_t>(id)) return;
  Shard& shard = ShardOf(CacheHashOf(id));
  if (const std::optional<uint32_t> slot = shard.Reserve(uses, dirty_victims)) {
    row.data = shard.RecordIn(*slot);
    incoming.reservations.push_back({&shard, *slot, uses, incoming.rows.size() - 1});
    shard.history().Forget(CacheHashOf(id));
  }
}

void TierTable::Link(const Incoming& incoming, bool loaded, bool dirty) {
  for (const auto& [shard, slot, uses, position] : incoming.reservations) {
    const RowRef& row = incoming.rows[position];
    if (loaded && (row.found || !refuses_unknown_ids_)) {
      shard->Link(row.id, {.slot = slot, .dirty = dirty, .unknown = !row.found}, uses);
    } else {
      shard->Release(slot);
    }
  }
}

void TierTable::MarkDirty(absl::Span<const int64_t> ids) {
  for (const int64_t id : ids) {
    Shard& shard = ShardOf(CacheHashOf(id));
    const SlotIndex::Place place = shard.index().Find(id);
    if (place && !place.entry.dirty) shard.SetDirty(id, true);
  }
}

void TierTable::BeginUpdate() {
  const std::scoped_lock lock(mutex_);
  ++updates_;
}

absl::Status TierTable::Write(absl::Span<const RowRef> rows) {
  Enable();
  tier_.Maintain();
  const std::scoped_lock lock(mutex_);
  MakeRoomFor(rows.size());
  written_.rows.clear();
  written_.reservations.clear();
  std::vector<RowRef> cached;
  std::vector<int64_t> addresses;
  std::vector<RowRef> uncached;
  std::vector<int64_t> victims;
  for (const RowRef& row : rows) {
    const uint64_t hash = CacheHashOf(row.id);
    const std::byte* record = ShardOf(hash).SetDirty(row.id, true);
    if (record == nullptr) {
      // A write follows a lookup of the same row, so it does not count as another use.
      Offer(row.id, ShardOf(hash).history().Add(hash, 0), &victims, written_);
      record = written_.rows.back().data;
    }
    (record == nullptr ? uncached : cached).push_back(row);
    if (record != nullptr) addresses.push_back(AddressOf(record));
  }
  const absl::Status copied = copier_.CopyIn(cached, addresses, below_.schema().record_size());
  Link(written_, copied.ok(), /*dirty=*/true);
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

absl::Status TierTable::Save(std::vector<RowRef>& rows) {
  std::ranges::sort(rows, {}, &RowRef::id);
  rows.erase(std::ranges::unique(rows, {}, &RowRef::id).begin(), rows.end());
  const size_t step = kBytesPerSave / slot_cost_ + 1;
  for (size_t first = 0; first < rows.size(); first += step)
    LARDER_RETURN_IF_ERROR(copier_.Save({&below_, absl::MakeSpan(rows).subspan(first, step)}));
  return absl::OkStatus();
}

absl::Status TierTable::Flush() {
  const std::scoped_lock lock(mutex_);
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

void TierTable::Clear() {
  const std::scoped_lock lock(mutex_);
  tier_.Charge(-capacity_ * slot_cost_);
  for (size_t i = 0; i < shards_.size(); ++i)
    ReplaceShard(i, std::make_unique<Shard>(family_, Buffer(), 0));
  tier_.FreeRetired();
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

void TierTable::BeginWarmUp(const UseHistogram& histogram) {
  const std::scoped_lock lock(survey_mutex_);
  warming_ = enabled_ = true;
  histogram_ = histogram;
  tier_.ReviseQuotas();
}

size_t TierTable::MakeRoomForWarmUp(size_t rows) {
  // The first try may only show that other tables must shrink.
  for (int tries = 0; tries < 2; ++tries) {
    tier_.MaintainNow();
    const std::scoped_lock lock(mutex_);
    MakeRoomFor(rows);
  }
  return std::min<size_t>(rows, quota_);
}

absl::Status TierTable::Warm(absl::Span<const UsedId> ids, RowStore& source, RecordCopier& copier) {
  const Epochs::Guard epoch = tier_.epochs().Enter();
  Incoming incoming;
  for (const auto [id, uses] : ids) {
    if (ShardOf(CacheHashOf(id)).index().Find(id)) continue;
    Offer(id, uses, nullptr, incoming);
    if (incoming.rows.back().data == nullptr) incoming.rows.pop_back();
  }
  const absl::Status status = copier.Load({{&source, absl::MakeSpan(incoming.rows)}}, nullptr);
  Link(incoming, status.ok());
  return status;
}

Demand TierTable::demand() {
  const TableSchema& schema = below_.schema();
  int64_t most = SlotIndex::kMaxSlots * std::ssize(shards_) - 1;
  // The shards' shares of a whole table differ a little.
  if (!schema.keyed && refuses_unknown_ids_)
    most = std::min(most, schema.rows + (shards_.size() > 1 ? schema.rows / 32 : 0));
  const std::scoped_lock lock(survey_mutex_);
  return {slot_cost_, enabled_ ? most : 0, histogram_};
}

std::pair<int64_t, bool> TierTable::SurveyNextShard(bool halve) {
  const std::scoped_lock lock(survey_mutex_);
  const Epochs::Guard epoch = tier_.epochs().Enter();
  Shard& shard = *shards_[surveyed_shards_];
  shard.history().Survey(halve, [&](size_t uses) { ++next_histogram_[uses]; });
  shard.index().ForEach([&](const SlotIndex::Place& place) {
    ++next_histogram_[place.uses()];
    if (halve) place.set_uses(place.uses() / 2);
  });
  surveyed_shards_ = (surveyed_shards_ + 1) % shards_.size();
  if (surveyed_shards_ == 0 && !warming_) histogram_ = next_histogram_;
  if (surveyed_shards_ == 0) next_histogram_ = {};
  return {shard.capacity(), surveyed_shards_ == 0};
}

void TierTable::Shrink() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock)
    ResizeShards(quota_, /*grow=*/false);
}

void TierTable::MakeRoomFor(size_t rows) {
  const int64_t needed = CountRows() + static_cast<int64_t>(rows);
  const int64_t quota = enabled_ ? quota_.load() : 0;
  if (needed <= capacity_ - capacity_ / 8) return;
  int64_t capacity = std::max(needed * kGrowthFactor, kFirstBytes / slot_cost_);
  if (capacity > quota / 2) capacity = quota;
  ResizeShards(capacity, /*grow=*/true);
}

void TierTable::ResizeShards(int64_t capacity, bool grow) {
  capacity /= std::ssize(shards_);
  for (size_t i = 0; i < shards_.size() && updates_ == 0; ++i) {
    Shard& old = *shards_[i];
    const int64_t added = capacity - old.capacity();
    if (grow ? added <= old.capacity() / kMinGrowthDivisor : added >= 0) continue;
    if (!tier_.FreeRetired() || (grow && !tier_.Charge(added * slot_cost_))) return;
    absl::StatusOr<Buffer> records =
        capacity == 0 ? Buffer()
                      : tier_.memory().Allocate(std::max<size_t>(capacity * slot_size(), 1));
    std::unique_ptr<Shard> shard;
    if (records.ok()) shard = std::make_unique<Shard>(family_, *std::move(records), capacity);
    old.SetClosed(true);
    // A failure leaves the shard as it was, and a later batch tries again.
    if (shard == nullptr || !CopyShard(old, *shard).ok()) {
      old.SetClosed(false);
      if (grow) tier_.Charge(-added * slot_cost_);
      return;
    }
    if (!grow) tier_.Charge(added * slot_cost_);
    ReplaceShard(i, std::move(shard));
  }
}

absl::Status TierTable::CopyShard(Shard& from, Shard& to) {
  using Row = std::pair<uint8_t, SlotIndex::Entry>;
  std::vector<Row> rows;
  from.index().ForEach(
      [&](const SlotIndex::Place& place) { rows.emplace_back(place.uses(), place.entry); });
  // The most used rows are inserted first, which puts them in their home buckets.
  std::ranges::stable_sort(rows, std::greater(), &Row::first);
  const size_t kept = std::min<size_t>(rows.size(), to.capacity());

  std::vector<int64_t> addresses;
  std::vector<RowRef> dropped;
  for (const auto& [uses, entry] : rows) {
    std::byte* const record = from.RecordIn(entry.slot);
    if (addresses.size() < kept) {
      addresses.push_back(AddressOf(record));
    } else if (entry.dirty) {
      dropped.push_back({from.index().IdOf(entry), record});
    }
  }
  LARDER_RETURN_IF_ERROR(Save(dropped));
  LARDER_RETURN_IF_ERROR(copier_.Pack(addresses, to.RecordIn(0), slot_size()));
  to.history().Inherit(from.history());
  for (auto [uses, entry] : absl::MakeSpan(rows).first(kept)) {
    const int64_t id = from.index().IdOf(entry);
    entry.slot = *to.Reserve(SlotIndex::kMaxUses, nullptr);
    to.Link(id, entry, uses);
  }
  for (const auto& [uses, entry] : absl::MakeSpan(rows).subspan(kept))
    to.history().Add(CacheHashOf(from.index().IdOf(entry)), uses);
  family_.evictions += static_cast<int64_t>(rows.size() - kept);
  return absl::OkStatus();
}

void TierTable::ReplaceShard(size_t number, std::unique_ptr<Shard> shard) {
  capacity_ += shard->capacity();
  std::unique_ptr<Shard> old(shards_[number].exchange(shard.release()));
  capacity_ -= old->capacity();
  const int64_t bytes = old->capacity() * slot_cost_;
  tier_.Retire(std::move(old), bytes);
}

}  // namespace larder::ps
