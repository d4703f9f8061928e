#include "ps/internal/tables/table_state.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/distinct_ids.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "ps/internal/tables/table_set.h"

namespace larder::ps {

TableState::TableState(CacheState& cache, std::shared_ptr<StoreAdapter> adapter,
                       CacheState::Charge charge, std::shared_ptr<TableSet> set, size_t index)
    : cache_(cache),
      adapter_(std::move(adapter)),
      charge_(charge),
      set_(std::move(set)),
      index_(index),
      host_cache_(cache.device_tier.memory().is_host()
                      ? nullptr
                      : std::make_unique<HostCache>(cache.host_tier, *adapter_,
                                                    OptionsFor(cache.limits().host))),
      staged_rows_(host_cache_ ? static_cast<RowStore&>(*host_cache_) : *adapter_,
                   cache.staged_bytes) {
  ref_->table = this;
  tiers_.push_back(
      &tier_table_.emplace(cache.device_tier, staged_rows_, OptionsFor(cache.limits().device)));
  if (host_cache_) tiers_.push_back(&host_cache_->table());
  if (adapter_->writable()) {
    set_->Join(*this);
  } else if (adapter_->bounded()) {
    resident_rows_ =
        std::make_shared<ResidentRows>(cache.device_tier.memory(), adapter_, cache.loader);
  }
}

TableState::~TableState() {
  {
    const ReaderWriterLock::Guard writing = ref_->lock.LockExclusive();
    ref_->table = nullptr;
  }
  set_->Leave(*this);
  if (resident_rows_ != nullptr) resident_rows_->Cancel();
  writable_rows_.reset();
  tier_table_.reset();
  host_cache_.reset();
  cache_.Withdraw(charge_);
}

TierTable::Options TableState::OptionsFor(int64_t budget) const {
  constexpr int64_t kMost = int64_t{1} << 48;  // Keeps the products from overflowing.
  int64_t bytes = std::min(schema().byte_size(), kMost) +
                  std::min(schema().rows, kMost) * Shard::OverheadOfSlot(schema().keyed);
  // An unbounded table may come to hold many more ids, by updates, by training or as substitutes.
  if (!adapter_->bounded())
    bytes = adapter_->writable() ? budget : std::max(8 * bytes, int64_t{512} << 20);
  return {adapter_->refuses_unknown_ids(), std::min(budget, bytes)};
}

absl::Status TableState::MakeResident() {
  // The first touch of memory can cost as much as reading a row, so the cache that bridges the copy
  // holds only the hottest rows.
  constexpr int64_t kRowsPerSlot = 32;
  for (TierTable* tier : tiers_) tier->LimitSlots(CeilDiv(schema().rows, kRowsPerSlot));
  if (resident_rows_ != nullptr) return resident_rows_->Load();
  writable_rows_ = std::make_unique<WritableRows>(cache_.device_tier.memory(), *adapter_);
  return writable_rows_->Allocate();
}

void TableState::AwaitRoom() {
  was_cached_ = true;
  if (resident_rows_ != nullptr) cache_.AwaitRoom(charge_, *resident_rows_);
}

bool TableState::resident() const {
  return writable_rows_ != nullptr || (resident_rows_ != nullptr && resident_rows_->wanted());
}

const std::byte* TableState::ResidentData() {
  if (writable_rows_ != nullptr) return writable_rows_->data();
  const std::byte* const data = resident_rows_ == nullptr ? nullptr : resident_rows_->data();
  for (TierTable* tier : tiers_) {
    if (data != nullptr) tier->Disable();
  }
  return data;
}

absl::StatusOr<WholeRows> TableState::WholeTable() {
  if (resident_rows_ == nullptr || was_cached_)
    return adapter_->WithTableName(absl::FailedPreconditionError("it is not always resident"));
  LARDER_RETURN_IF_ERROR(adapter_->WithTableName(adapter_->store().CheckUnchanged()));
  LARDER_ASSIGN_OR_RETURN(const std::byte* const data, resident_rows_->Complete());
  return WholeRows{data, resident_rows_->revision()};
}

HotRows TableState::hot_rows() const {
  HotRows rows;
  for (TierTable* tier : tiers_) {
    if (!resident()) tier->AppendHotRows(rows);
  }
  return rows;
}

bool TableState::gains_from_prefetch() const {
  return !resident() && (host_cache_ != nullptr || adapter_->reads_wait());
}

bool TableState::Announce(const Lookup& lookup) {
  std::vector<int64_t> addresses(lookup.ids.size());
  std::vector<IdPosition> misses;
  std::vector<IdPosition> unknown;
  Epochs::Guard epoch = cache_.device_tier.epochs().Enter();
  tier_table_->Probe(lookup.ids, lookup.padding_id, addresses.data(), /*count_uses=*/false,
                     {&misses, 1}, unknown);
  epoch.reset();
  DistinctIds distinct;
  distinct.Reset(misses.size());
  for (const IdPosition& miss : misses) {
    if (!adapter_->bounded() || schema().Admits(miss.id)) distinct.Add(miss.id);
  }
  staged_rows_.Announce(distinct.ids(), std::ssize(lookup.ids));
  return !distinct.ids().empty();
}

bool TableState::FetchAnnouncedBlock() {
  if (!adapter_->writable()) return staged_rows_.FetchBlock();
  const absl::StatusOr<ReaderWriterLock::Guard> reading = set_->BeginReading();
  return reading.ok() && staged_rows_.FetchBlock();
}

TableStats TableState::stats() const {
  // The counters are read in the reverse of the order in which they are incremented, so that a
  // subtotal never exceeds its total.
  TableStats stats{.substitutes = substitutes_};
  stats.unknown_ids = unknown_ids_;
  const int64_t misses = misses_;
  stats.lookups = lookups_;
  adapter_->AddCountsTo(stats);
  stats.device_hits = stats.lookups - misses;
  if (was_cached_) {
    stats.host_hits = host_cache_ ? host_cache_->HitsAmong(misses) : 0;
    stats.evictions = tier_table_->evictions();
  } else {
    stats.store_reads = 0;
  }
  for (const TierTable* tier : tiers_) stats.cache_bytes += tier->used();
  if (resident())
    stats.cache_bytes = schema().rows * static_cast<int64_t>(tier_table_->slot_size());
  return stats;
}

void TableState::CountLookups(int64_t lookups, int64_t misses) {
  lookups_ += lookups;
  if (misses > 0 && was_cached_) misses_ += misses;
}

void TableState::CountUnknownIds(int64_t lookups, bool substituted) {
  if (lookups == 0) return;
  unknown_ids_ += lookups;
  if (substituted) substitutes_ += lookups;
}

HotRows TableState::Replace(StoreAdapter::Backing& backing,
                            const std::optional<std::vector<int64_t>>& changed_ids) {
  const ReaderWriterLock::Guard writing = ref_->lock.LockExclusive();
  bool substitutes_change = false;
  if (resident_rows_ != nullptr) {
    resident_rows_->Replace(backing, changed_ids);
  } else {
    substitutes_change = adapter_->Swap(backing);
  }
  HotRows dropped = changed_ids.has_value() ? HotRows() : hot_rows();
  staged_rows_.Clear();
  for (TierTable* tier : tiers_)
    changed_ids.has_value() ? tier->Discard(*changed_ids, substitutes_change) : tier->Clear();
  if (schema().keyed) FollowRowCount();
  return dropped;
}

// Updates the table's charge only if its size has changed by more than an eighth. A budget that is
// a percentage follows the charges, and every resize of a tier costs cache hits.
void TableState::FollowRowCount() {
  constexpr int64_t kSteps = 8;
  const CacheState::Charge charge = cache_.ChargeOf(adapter_->store().schema());
  if (std::abs(charge.bytes - charge_.bytes) <= charge_.bytes / kSteps) return;
  cache_.Recharge(std::exchange(charge_, charge), charge);
}

absl::Status TableState::CheckUnknownIds(absl::Span<const IdPosition> unknown) const {
  if (unknown.empty() || !adapter_->refuses_unknown_ids()) return absl::OkStatus();
  return adapter_->NoRow(std::ranges::min(unknown, {}, &IdPosition::id).id);
}

absl::Status TableState::CheckCanChange(absl::Span<const int64_t> ids) const {
  if (!adapter_->writable())
    return adapter_->WithTableName(absl::FailedPreconditionError("its store is read-only"));
  const TableSchema& table = schema();
  for (const int64_t id : ids) {
    if (table.Admits(id)) continue;
    return adapter_->WithTableName(
        absl::OutOfRangeError(absl::StrCat("id ", id, " is outside [0, ", table.rows, ")")));
  }
  return absl::OkStatus();
}

absl::Status TableState::Modify(absl::Span<const int64_t> ids, Start start, Edit edit) {
  LARDER_RETURN_IF_ERROR(CheckCanChange(ids));
  if (std::ranges::adjacent_find(ids, std::greater_equal()) != ids.end())
    return adapter_->WithTableName(absl::InvalidArgumentError("the ids to modify must ascend"));
  return set_->Change([&](TierBatch& batch) {
    BeginPendingWrite(ids);
    if (start == Start::kFromCurrent) LARDER_RETURN_IF_ERROR(ReadIntoPendingWrite(batch));
    edit(pending_records_.data());
    CommitPendingWrite();
    return absl::OkStatus();
  });
}

absl::Status TableState::WriteBack() {
  if (!adapter_->writable()) return absl::OkStatus();
  return set_->Change([&](TierBatch&) { return SaveChanges(); });
}

void TableState::BeginPendingWrite(absl::Span<const int64_t> ids) {
  const size_t size = schema().record_size();
  pending_ids_.assign(ids.begin(), ids.end());
  pending_records_.assign(ids.size() * size, std::byte{0});
  pending_write_.resize(ids.size());
  for (size_t i = 0; i < ids.size(); ++i)
    pending_write_[i] = {ids[i], pending_records_.data() + i * size};
}

absl::Status TableState::ReadIntoPendingWrite(TierBatch& batch) {
  if (!resident()) {
    LARDER_RETURN_IF_ERROR(batch.Read(*tier_table_, absl::MakeSpan(pending_write_),
                                      TierBatch::Intent::kUpdate, &cache_.pool));
    return CheckUnknownIds(batch.outcomes().front().unknown);
  }
  LARDER_RETURN_IF_ERROR(writable_rows_->CheckPresent(pending_ids_));
  writable_rows_->Locate(pending_ids_, pending_addresses_);
  return batch.copier().CopyOut(pending_addresses_, pending_write_, *adapter_);
}

absl::Status TableState::StoreCommitted(TierBatch& batch) {
  if (!committed_) return absl::OkStatus();
  if (resident()) {
    writable_rows_->Locate(pending_ids_, pending_addresses_);
    LARDER_RETURN_IF_ERROR(batch.copier().CopyIn(pending_write_, pending_addresses_, *adapter_));
    writable_rows_->MarkWritten(pending_ids_);
  } else {
    LARDER_RETURN_IF_ERROR(tier_table_->Write(pending_write_));
  }
  committed_ = false;
  return absl::OkStatus();
}

absl::Status TableState::SaveChanges() {
  if (resident()) return writable_rows_->WriteBack();
  for (TierTable* tier : tiers_) LARDER_RETURN_IF_ERROR(tier->Flush());
  return absl::OkStatus();
}

void TableState::Discard() {
  committed_ = false;
  if (resident()) writable_rows_->Discard();
  for (TierTable* tier : tiers_) tier->Clear();
  staged_rows_.Clear();
}

void TableState::Discard(absl::Span<const int64_t> ids) {
  for (TierTable* tier : tiers_) tier->Discard(ids, /*substitutes_too=*/false);
  staged_rows_.Drop(ids);
}

}  // namespace larder::ps
