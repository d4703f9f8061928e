#include "ps/internal/tables/table_state.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/internal/tables/table_set.h"

namespace larder::ps {

TableState::TableState(CacheState& cache, std::shared_ptr<Source> source, CacheState::Charge charge,
                       std::shared_ptr<TableSet> set, size_t index)
    : cache_(cache),
      source_(std::move(source)),
      charge_(charge),
      set_(std::move(set)),
      index_(index),
      tier_table_{.below = source_.get(), .refuses_unknown_ids = source_->refuses_unknown_ids()} {
  if (source_->writable()) set_->Join(*this);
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
  const Memory memory = cache_.device_tier.memory();
  if (source_->writable()) {
    LARDER_ASSIGN_OR_RETURN(Buffer buffer, AllocateTable(memory, *source_));
    writable_rows_ = std::make_unique<WritableRows>(memory, *source_, std::move(buffer));
  } else {
    LARDER_ASSIGN_OR_RETURN(resident_rows_, ResidentRows::Load(memory, source_, cache_.loader));
  }
  return absl::OkStatus();
}

absl::Status TableState::MakeCached() {
  if (!cache_.device_tier.memory().is_host()) {
    tier_table_.below = &host_cache_.emplace(cache_.host_tier, *source_);
    host_cache_->table().refuses_unknown_ids = source_->refuses_unknown_ids();
    LARDER_RETURN_IF_ERROR(cache_.host_tier.Attach(host_cache_->table()));
  }
  return cache_.device_tier.Attach(tier_table_);
}

const std::byte* TableState::resident_data() const {
  if (resident_rows_ != nullptr) return resident_rows_->data();
  return writable_rows_ == nullptr ? nullptr : writable_rows_->data();
}

TableStats TableState::stats() const {
  // Read in the reverse order of counting, so that a part is never ahead of its whole.
  TableStats stats{.substitutes = substitutes_};
  stats.unknown_ids = unknown_ids_;
  const int64_t misses = misses_;
  stats.lookups = lookups_;
  source_->AddCountsTo(stats);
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

void TableState::Replace(Source::Backing& backing,
                         const std::optional<std::vector<int64_t>>& changed_ids) {
  if (resident()) {
    resident_rows_->Replace(backing, changed_ids);
    return;
  }
  const bool substitutes_change = source_->Swap(backing);
  const auto drop_from = [&](Tier& tier, TierTable& table) {
    if (!changed_ids.has_value()) return tier.Discard(table);
    tier.Discard(table, *changed_ids);
    if (substitutes_change) tier.DiscardSubstitutes(table);
  };
  drop_from(cache_.device_tier, tier_table_);
  if (host_cache_) drop_from(cache_.host_tier, host_cache_->table());
  FollowRowCount();
}

// A budget that is a percentage moves only in large steps, since each one costs the cache hits.
void TableState::FollowRowCount() {
  constexpr int64_t kSteps = 8;
  const CacheState::Charge charge = cache_.ChargeOf(source_->store().schema());
  if (std::abs(charge.bytes - charge_.bytes) <= charge_.bytes / kSteps) return;
  cache_.Recharge(std::exchange(charge_, charge), charge);
}

absl::Status TableState::CheckCanChange(absl::Span<const int64_t> ids) const {
  if (!source_->writable())
    return source_->Blame(absl::FailedPreconditionError("its store is read-only"));
  const TableSchema& table = schema();
  for (const int64_t id : ids) {
    if (table.Admits(id)) continue;
    return source_->Blame(
        absl::OutOfRangeError(absl::StrCat("id ", id, " is outside [0, ", table.rows, ")")));
  }
  return absl::OkStatus();
}

absl::Status TableState::Modify(absl::Span<const int64_t> ids, Start start, Edit edit) {
  LARDER_RETURN_IF_ERROR(CheckCanChange(ids));
  if (std::ranges::adjacent_find(ids, std::greater_equal()) != ids.end())
    return source_->Blame(absl::InvalidArgumentError("the ids to modify must ascend"));
  return set_->Change([&](Batch& batch) {
    BeginDraft(ids);
    if (start == Start::kFromCurrent) LARDER_RETURN_IF_ERROR(ReadDraft(batch));
    edit(draft_records_.data());
    CommitDraft();
    return absl::OkStatus();
  });
}

absl::Status TableState::WriteBack() {
  if (!source_->writable()) return absl::OkStatus();
  return set_->Change([&](Batch&) { return SaveChanges(); });
}

void TableState::BeginDraft(absl::Span<const int64_t> ids) {
  const size_t size = schema().record_size();
  draft_ids_.assign(ids.begin(), ids.end());
  draft_records_.assign(ids.size() * size, std::byte{0});
  draft_.resize(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) draft_[i] = {ids[i], draft_records_.data() + i * size};
}

absl::Status TableState::ReadDraft(Batch& batch) {
  if (!resident()) {
    LARDER_RETURN_IF_ERROR(cache_.device_tier.Read(tier_table_, absl::MakeSpan(draft_),
                                                   Intent::kUpdate, &cache_.pool, batch));
    return source_->CheckUnknownIds(batch.parts().front().unknown_ids);
  }
  LARDER_RETURN_IF_ERROR(writable_rows_->CheckPresent(draft_ids_));
  writable_rows_->Locate(draft_ids_, batch.addresses);
  return batch.mover.CopyOut(batch.addresses, draft_, schema().record_size());
}

absl::Status TableState::StoreCommitted(Batch& batch) {
  if (!committed_) return absl::OkStatus();
  if (resident()) {
    writable_rows_->Locate(draft_ids_, batch.addresses);
    LARDER_RETURN_IF_ERROR(batch.mover.CopyIn(draft_, batch.addresses, schema().record_size()));
    writable_rows_->MarkWritten(draft_ids_);
  } else {
    LARDER_RETURN_IF_ERROR(cache_.device_tier.Write(tier_table_, draft_, batch));
  }
  committed_ = false;
  return absl::OkStatus();
}

absl::Status TableState::SaveChanges() {
  if (resident()) return writable_rows_->WriteBack();
  Batch batch(cache_.device_tier.memory());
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
