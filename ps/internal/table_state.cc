#include "ps/internal/table_state.h"

#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {

TableState::TableState(CacheState& cache, std::shared_ptr<Source> source, CacheState::Charge charge)
    : cache_(cache),
      source_(std::move(source)),
      charge_(charge),
      tier_table_{.below = source_.get()},
      write_batch_(cache.device_tier.memory()) {}

TableState::~TableState() {
  if (resident()) {
    resident_rows_->Cancel();
    resident_rows_.reset();
  } else {
    cache_.prefetcher.Drain();
  }
  cache_.device_tier.Detach(tier_table_);
  if (host_cache_) cache_.host_tier.Detach(host_cache_->table());
  cache_.Withdraw(charge_);
}

absl::Status TableState::MakeResident() {
  LARDER_ASSIGN_OR_RETURN(resident_rows_,
                          ResidentRows::Load(cache_.device_tier.memory(), source_, cache_.loader));
  return absl::OkStatus();
}

absl::Status TableState::MakeCached() {
  if (!cache_.device_tier.memory().is_host()) {
    tier_table_.below = &host_cache_.emplace(cache_.host_tier, *source_);
    LARDER_RETURN_IF_ERROR(cache_.host_tier.Attach(host_cache_->table()));
  }
  return cache_.device_tier.Attach(tier_table_);
}

TableStats TableState::stats() const {
  const int64_t misses = misses_;  // Read first and counted last, so never ahead of the lookups.
  const int64_t lookups = lookups_;
  if (resident()) return {.lookups = lookups, .device_hits = lookups};
  TableStats stats{.lookups = lookups,
                   .device_hits = lookups - misses,
                   .host_hits = host_cache_ ? host_cache_->hits() : 0,
                   .evictions = tier_table_.evictions};
  source_->AddCountsTo(stats);
  return stats;
}

void TableState::CountLookups(int64_t lookups, int64_t misses) {
  lookups_ += lookups;
  if (misses > 0) misses_ += misses;
}

absl::Status TableState::BeginReading() {
  while (true) {
    gate_.lock_shared();
    if (pending_.empty()) return absl::OkStatus();
    gate_.unlock_shared();
    const std::scoped_lock lock(gate_);
    LARDER_RETURN_IF_ERROR(StorePending());
  }
}

absl::Status TableState::Modify(absl::Span<const int64_t> ids, Start start, Edit edit) {
  if (!source_->writable())
    return source_->Blame(absl::FailedPreconditionError("its store is read-only"));
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i > 0 && ids[i] <= ids[i - 1])
      return source_->Blame(absl::InvalidArgumentError("the ids to modify must ascend"));
    if (!schema().keyed && (ids[i] < 0 || ids[i] >= schema().rows)) {
      return source_->Blame(absl::OutOfRangeError(
          absl::StrCat("id ", ids[i], " is outside [0, ", schema().rows, ")")));
    }
  }
  const std::scoped_lock lock(gate_);
  LARDER_RETURN_IF_ERROR(StorePending());
  const size_t size = schema().record_size();
  records_.assign(ids.size() * size, std::byte{0});
  for (size_t i = 0; i < ids.size(); ++i) pending_.push_back({ids[i], records_.data() + i * size});
  if (start == Start::kFromCurrent) {
    if (absl::Status status =
            cache_.device_tier.Read(tier_table_, pending_, &cache_.pool, write_batch_);
        !status.ok()) {
      pending_.clear();
      return status;
    }
  }
  edit(records_.data());
  StorePending().IgnoreError();
  return absl::OkStatus();
}

absl::Status TableState::StorePending() {
  if (pending_.empty()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(cache_.device_tier.Write(tier_table_, pending_, write_batch_));
  pending_.clear();
  return absl::OkStatus();
}

absl::Status TableState::WriteBack() {
  if (!source_->writable()) return absl::OkStatus();
  const std::scoped_lock lock(gate_);
  LARDER_RETURN_IF_ERROR(StorePending());
  LARDER_RETURN_IF_ERROR(cache_.device_tier.Flush(tier_table_, write_batch_));
  return host_cache_ ? host_cache_->Flush() : absl::OkStatus();
}

void TableState::Discard() {
  pending_.clear();
  cache_.device_tier.Discard(tier_table_);
  if (host_cache_) cache_.host_tier.Discard(host_cache_->table());
}

}  // namespace larder::ps
