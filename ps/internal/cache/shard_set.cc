#include "ps/internal/cache/shard_set.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/status.h"

namespace larder::ps {
namespace {

constexpr int64_t kBytesPerShard = int64_t{32} << 20;
constexpr int64_t kMaxShards = 256;  // The hash's lowest 8 bits choose the shard.
// Each step of growth copies the rows, so steps are few. On the host, a record's memory costs
// nothing until it is first used.
constexpr int64_t kFirstBytes = int64_t{8} << 20;
constexpr int64_t kGrowthFactor = 8;
constexpr int64_t kMinGrowthDivisor = 32;
// Any table's batch may do the shrinking, and should not keep waiting for a store that is down.
constexpr std::chrono::seconds kPauseAfterFailure{1};
constexpr size_t kBytesPerSave = size_t{4} << 20;

}  // namespace

ShardSet::ShardSet(Tier& tier, RowStore& below, const Options& options)
    : tier_(tier),
      below_(below),
      refuses_unknown_ids_(options.refuses_unknown_ids),
      shared_{tier.epochs(), tier.memory().SlotSize(below.schema().record_size()),
              below.schema().keyed || below.schema().rows > UINT32_MAX},
      slot_cost_(static_cast<int64_t>(shared_.slot_size) + Shard::OverheadOfSlot(shared_.wide_ids)),
      shards_(std::bit_floor<size_t>(
          std::clamp<int64_t>(options.expected_bytes / kBytesPerShard, 1, kMaxShards))) {
  for (std::atomic<Shard*>& shard : shards_) shard = new Shard(shared_, Buffer(), 0);
  // The shards' shares of a whole table differ a little.
  if (const TableSchema& schema = below.schema(); !schema.keyed && refuses_unknown_ids_)
    LimitSlots(schema.rows + (shards_.size() > 1 ? schema.rows / 32 : 0));
  tier_.Attach(*this);
}

ShardSet::~ShardSet() {
  tier_.Detach(*this);
  for (const Shard* shard : shards_) delete shard;
  tier_.Charge(-capacity_ * slot_cost_);
}

int64_t ShardSet::CountRows() const {
  const Epochs::Guard epoch = tier_.epochs().Enter();
  int64_t rows = 0;
  for (const Shard* shard : shards_) rows += shard->size();
  return rows;
}

void ShardSet::Enable() {
  if (enabled_) return;
  const std::scoped_lock lock(survey_mutex_);
  if (!enabled_.exchange(true)) histogram_.reset();
  tier_.ReviseQuotas();
}

void ShardSet::Disable() {
  if (!enabled_ || !enabled_.exchange(false)) return;
  Clear();
  tier_.ReviseQuotas();
}

void ShardSet::Clear() {
  const std::scoped_lock lock(mutex_);
  wanted_capacity_ = 0;
  tier_.Charge(-capacity_ * slot_cost_);
  for (size_t i = 0; i < shards_.size(); ++i)
    ReplaceShard(i, std::make_unique<Shard>(shared_, Buffer(), 0));
  tier_.FreeRetired();
}

void ShardSet::BeginUpdate() {
  const std::scoped_lock lock(mutex_);
  ++updates_;
}

void ShardSet::BeginWarmUp(const UseHistogram& histogram) {
  const std::scoped_lock lock(survey_mutex_);
  warming_ = enabled_ = true;
  histogram_ = histogram;
  tier_.ReviseQuotas();
}

size_t ShardSet::MakeRoomForWarmUp(size_t rows) {
  // The first try may only show that other tables must shrink.
  for (int tries = 0; tries < 2; ++tries) {
    tier_.MaintainNow();
    const std::scoped_lock lock(mutex_);
    MakeRoomFor(rows);
  }
  return std::min<size_t>(rows, quota_);
}

Demand ShardSet::demand() {
  const std::scoped_lock lock(survey_mutex_);
  return {slot_cost_, enabled_ ? max_slots_.load() : 0, histogram_};
}

std::pair<int64_t, bool> ShardSet::SurveyNextShard() {
  const std::scoped_lock lock(survey_mutex_);
  const Epochs::Guard epoch = tier_.epochs().Enter();
  Shard& shard = *shards_[surveyed_shards_];
  const bool halve = shared_.aging.halves_in_this_round();
  UseHistogram counts = {};
  shard.history().Survey(halve, [&](size_t uses) { ++counts[uses]; });
  shard.index().ForEach([&](const SlotIndex::Place& place) {
    ++counts[place.uses()];
    if (halve) place.set_uses(place.uses() / 2);
  });
  for (int uses = 0; uses <= SlotIndex::kMaxUses; ++uses)
    next_histogram_[std::min<int>(shared_.aging.Normalize(uses), SlotIndex::kMaxUses)] +=
        counts[uses];
  surveyed_shards_ = (surveyed_shards_ + 1) % shards_.size();
  if (surveyed_shards_ > 0) return {shard.capacity(), false};
  if (!warming_) histogram_ = next_histogram_;
  next_histogram_ = {};
  shared_.aging.EndRound();
  return {shard.capacity(), true};
}

void ShardSet::Shrink() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && std::chrono::steady_clock::now() >= retry_shrinking_at_)
    ResizeShards(quota_, /*grow=*/false);
}

void ShardSet::MakeRoomFor(size_t rows) {
  const int64_t needed = CountRows() + static_cast<int64_t>(rows);
  const int64_t quota = enabled_ ? quota_.load() : 0;
  const int64_t ample = std::max(needed * kGrowthFactor, kFirstBytes / slot_cost_);
  if (needed > capacity_ - capacity_ / 8) wanted_capacity_ = std::max(wanted_capacity_, ample);
  // An earlier call may have had to stop halfway through the shards.
  ResizeShards(wanted_capacity_ > quota / 2 ? quota : wanted_capacity_, /*grow=*/true);
}

void ShardSet::ResizeShards(int64_t capacity, bool grow) {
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
    if (records.ok()) shard = std::make_unique<Shard>(shared_, *std::move(records), capacity);
    old.SetClosed(true);
    // A failure leaves the shard as it was, and a later batch tries again.
    if (shard == nullptr || !CopyShard(old, *shard).ok()) {
      old.SetClosed(false);
      if (grow) tier_.Charge(-added * slot_cost_);
      if (!grow) retry_shrinking_at_ = std::chrono::steady_clock::now() + kPauseAfterFailure;
      return;
    }
    if (!grow) tier_.Charge(added * slot_cost_);
    ReplaceShard(i, std::move(shard));
  }
}

absl::Status ShardSet::CopyShard(Shard& from, Shard& to) {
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
    uint32_t hand = 0;
    entry.slot = *to.Reserve(SlotIndex::kMaxUses, hand, nullptr);
    to.Link(id, entry, uses);
  }
  for (const auto& [uses, entry] : absl::MakeSpan(rows).subspan(kept))
    to.history().Add(CacheHashOf(from.index().IdOf(entry)), uses, /*evicted=*/true);
  shared_.evictions += static_cast<int64_t>(rows.size() - kept);
  return absl::OkStatus();
}

void ShardSet::ReplaceShard(size_t number, std::unique_ptr<Shard> shard) {
  capacity_ += shard->capacity();
  std::unique_ptr<Shard> old(shards_[number].exchange(shard.release()));
  capacity_ -= old->capacity();
  const int64_t bytes = old->capacity() * slot_cost_;
  tier_.Retire(std::move(old), bytes);
}

absl::Status ShardSet::Save(std::vector<RowRef>& rows) {
  std::ranges::sort(rows, {}, &RowRef::id);
  rows.erase(std::ranges::unique(rows, {}, &RowRef::id).begin(), rows.end());
  const size_t step = kBytesPerSave / slot_cost_ + 1;
  for (size_t first = 0; first < rows.size(); first += step)
    LARDER_RETURN_IF_ERROR(copier_.Save({&below_, absl::MakeSpan(rows).subspan(first, step)}));
  return absl::OkStatus();
}

}  // namespace larder::ps
