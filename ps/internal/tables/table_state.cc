#include "ps/internal/tables/table_state.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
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
      tier_table_{.below = adapter_.get(), .refuses_unknown_ids = adapter_->refuses_unknown_ids()} {
  if (adapter_->writable()) set_->Join(*this);
}

TableState::~TableState() {
  if (!resident()) cache_.prefetcher.Drain();
  set_->Leave(*this);
  if (resident_rows_ != nullptr) resident_rows_->Cancel();
  resident_rows_.reset();
  writable_rows_.reset();
  cache_.device_tier.Detach(tier_table_);
  if (host_cache_) cache_.host_tier.Detach(host_cache_->table());
  cache_.Withdraw(charge_);
}

absl::Status TableState::MakeResident() {
  const TierMemory memory = cache_.device_tier.memory();
  if (adapter_->writable()) {
    LARDER_ASSIGN_OR_RETURN(Buffer buffer, AllocateTable(memory, *adapter_));
    writable_rows_ = std::make_unique<WritableRows>(memory, *adapter_, std::move(buffer));
  } else {
    LARDER_ASSIGN_OR_RETURN(resident_rows_, ResidentRows::Load(memory, adapter_, cache_.loader));
  }
  return absl::OkStatus();
}

absl::Status TableState::MakeCached() {
  if (!cache_.device_tier.memory().is_host()) {
    tier_table_.below = &host_cache_.emplace(cache_.host_tier, *adapter_);
    host_cache_->table().refuses_unknown_ids = adapter_->refuses_unknown_ids();
    LARDER_RETURN_IF_ERROR(cache_.host_tier.Attach(host_cache_->table()));
  }
  return cache_.device_tier.Attach(tier_table_);
}

const std::byte* TableState::resident_data() const {
  if (resident_rows_ != nullptr) return resident_rows_->data();
  return writable_rows_ == nullptr ? nullptr : writable_rows_->data();
}

TableStats TableState::stats() const {
  // The counters are read in the reverse of the order in which they are incremented, so that a
  // subtotal never exceeds its total.
  TableStats stats{.substitutes = substitutes_};
  stats.unknown_ids = unknown_ids_;
  const int64_t misses = misses_;
  stats.lookups = lookups_;
  adapter_->AddCountsTo(stats);
  if (resident()) {
    const size_t slot_size = cache_.device_tier.memory().SlotSize(schema().record_size());
    stats.device_hits = stats.lookups;
    stats.store_reads = 0;
    stats.cache_bytes = schema().rows * static_cast<int64_t>(slot_size);
    return stats;
  }
  stats.device_hits = stats.lookups - misses;
  stats.evictions = tier_table_.evictions;
  stats.cache_bytes = cache_.device_tier.UsedBy(tier_table_);
  if (host_cache_) {
    stats.host_hits = host_cache_->hits();
    stats.cache_bytes += host_cache_->used();
  }
  return stats;
}

void TableState::CountLookups(int64_t lookups, int64_t misses) {
  lookups_ += lookups;
  if (misses > 0) misses_ += misses;
}

void TableState::CountUnknownIds(int64_t lookups, bool substituted) {
  if (lookups == 0) return;
  unknown_ids_ += lookups;
  if (substituted) substitutes_ += lookups;
}

void TableState::Replace(StoreAdapter::Backing& backing,
                         const std::optional<std::vector<int64_t>>& changed_ids) {
  if (resident()) {
    resident_rows_->Replace(backing, changed_ids);
    return;
  }
  const bool substitutes_change = adapter_->Swap(backing);
  const auto drop_from = [&](Tier& tier, TierTable& table) {
    if (!changed_ids.has_value()) return tier.Discard(table);
    tier.Discard(table, *changed_ids);
    if (substitutes_change) tier.DiscardSubstitutes(table);
  };
  drop_from(cache_.device_tier, tier_table_);
  if (host_cache_) drop_from(cache_.host_tier, host_cache_->table());
  FollowRowCount();
}

// Updates the table's charge only if its size has changed by more than an eighth. A budget that is
// a percentage follows the charges, and every resize of a tier costs cache hits.
void TableState::FollowRowCount() {
  constexpr int64_t kSteps = 8;
  const CacheState::Charge charge = cache_.ChargeOf(adapter_->store().schema());
  if (std::abs(charge.bytes - charge_.bytes) <= charge_.bytes / kSteps) return;
  cache_.Recharge(std::exchange(charge_, charge), charge);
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
    LARDER_RETURN_IF_ERROR(cache_.device_tier.Read(tier_table_, absl::MakeSpan(pending_write_),
                                                   Intent::kUpdate, &cache_.pool, batch));
    return adapter_->CheckUnknownIds(batch.parts().front().unknown_ids);
  }
  LARDER_RETURN_IF_ERROR(writable_rows_->CheckPresent(pending_ids_));
  writable_rows_->Locate(pending_ids_, batch.addresses);
  return batch.copier.CopyOut(batch.addresses, pending_write_, schema().record_size());
}

absl::Status TableState::StoreCommitted(TierBatch& batch) {
  if (!committed_) return absl::OkStatus();
  if (resident()) {
    writable_rows_->Locate(pending_ids_, batch.addresses);
    LARDER_RETURN_IF_ERROR(
        batch.copier.CopyIn(pending_write_, batch.addresses, schema().record_size()));
    writable_rows_->MarkWritten(pending_ids_);
  } else {
    LARDER_RETURN_IF_ERROR(cache_.device_tier.Write(tier_table_, pending_write_, batch));
  }
  committed_ = false;
  return absl::OkStatus();
}

absl::Status TableState::SaveChanges() {
  if (resident()) return writable_rows_->WriteBack();
  TierBatch batch(cache_.device_tier.memory());
  LARDER_RETURN_IF_ERROR(cache_.device_tier.Flush(tier_table_, batch));
  return host_cache_ ? host_cache_->Flush() : absl::OkStatus();
}

void TableState::Discard() {
  committed_ = false;
  if (resident()) {
    writable_rows_->Discard();
    return;
  }
  cache_.device_tier.Discard(tier_table_);
  if (host_cache_) cache_.host_tier.Discard(host_cache_->table());
}

}  // namespace larder::ps
