#include "ps/row_cache.h"

#include <algorithm>

#include "absl/log/check.h"
#include "base/status.h"
#include "base/system.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/lease_state.h"
#include "ps/internal/tables/table_set.h"
#include "ps/internal/tables/table_state.h"

namespace larder::ps {
namespace {

constexpr int kReadThreads = 4;

// A prefetch that waits in the queue. It owns a copy of the ids that are worth fetching.
class PrefetchJob {
 public:
  explicit PrefetchJob(absl::Span<const Lookup> lookups) {
    for (const Lookup& lookup : lookups) {
      const TableState& table = TableState::Of(lookup.table);
      if (table.resident()) continue;
      const bool bounded = table.adapter().bounded();
      const int64_t rows = table.schema().rows;
      std::vector<int64_t>& ids = ids_.emplace_back(lookup.ids.begin(), lookup.ids.end());
      if (bounded) std::erase_if(ids, [&](int64_t id) { return id < 0 || id >= rows; });
      lookups_.push_back({lookup.table, ids, lookup.padding_id});
      id_count_ += ids.size();
    }
  }

  bool empty() const { return id_count_ == 0; }

  // Does not use the cache's thread pool, which the batch that is computing meanwhile needs.
  absl::Status Fetch(CacheState& cache) const {
    ReadGuard guard;
    LARDER_RETURN_IF_ERROR(guard.Begin(lookups_));
    const ReaderWriterLock::Guard reading = cache.prefetch_lock.LockShared();
    const bool reads_wait = std::ranges::any_of(lookups_, [](const Lookup& lookup) {
      return TableState::Of(lookup.table).adapter().store().reads_wait();
    });
    TierBatch& batch = cache.prefetch_batch;
    batch.addresses.resize(id_count_);
    std::vector<PinRequest> requests;
    requests.reserve(lookups_.size());
    int64_t* addresses = batch.addresses.data();
    for (const Lookup& lookup : lookups_) {
      requests.push_back(
          {&TableState::Of(lookup.table).tier_table(), lookup.ids, lookup.padding_id, addresses});
      addresses += lookup.ids.size();
    }
    if (reads_wait && !cache.read_threads) cache.read_threads.emplace(kReadThreads);
    LARDER_RETURN_IF_ERROR(cache.device_tier.Pin(
        requests, Intent::kPrefetch, reads_wait ? &*cache.read_threads : nullptr, batch));
    cache.device_tier.Unpin(nullptr, batch);
    return absl::OkStatus();
  }

 private:
  std::vector<std::vector<int64_t>> ids_;
  std::vector<Lookup> lookups_;
  size_t id_count_ = 0;
};

}  // namespace

Workspace::Workspace() = default;
Workspace::Workspace(Workspace&&) noexcept = default;
Workspace& Workspace::operator=(Workspace&&) noexcept = default;
Workspace::~Workspace() = default;

Lease::~Lease() {
  if (state_ != nullptr) state_->Release();
}

const RowList& Lease::rows(size_t lookup) const { return state_->rows(lookup); }

absl::StatusOr<std::unique_ptr<RowCache>> RowCache::Create(Context& context, RowKernels& kernels,
                                                           ThreadPool& pool,
                                                           const RowCacheOptions& options) {
  CacheState::Limits automatic;
  if (options.device_cache.is_auto()) {
    LARDER_RETURN_IF_ERROR(context.MakeCurrent());
    LARDER_ASSIGN_OR_RETURN(const size_t available, context.AvailableMemory());
    automatic.device = static_cast<int64_t>(available / 2);
  }
  if (options.host_cache.is_auto() && !context.properties().is_host)
    automatic.host = AvailableMemory() / 2;
  return std::unique_ptr<RowCache>(new RowCache(std::make_unique<CacheState>(
      TierMemory{&context, &kernels}, pool, options.device_cache, options.host_cache, automatic)));
}

RowCache::RowCache(std::unique_ptr<CacheState> state) : state_(std::move(state)) {}

RowCache::~RowCache() = default;

absl::StatusOr<std::vector<std::unique_ptr<Table>>> RowCache::AddTables(
    std::vector<TableOptions> tables) {
  std::vector<std::shared_ptr<StoreAdapter>> adapters;
  std::vector<CacheState::Charge> charges;
  for (TableOptions& table : tables) {
    LARDER_ASSIGN_OR_RETURN(adapters.emplace_back(),
                            StoreAdapter::Create(std::move(table.store), table.unknown_ids));
    const StoreAdapter& adapter = *adapters.back();
    const TableSchema& schema = adapter.schema();
    const bool can_reside = adapter.bounded() && (!adapter.writable() || schema.record_size() > 0);
    if (table.always_resident && !can_reside) {
      return adapter.WithTableName(
          absl::InvalidArgumentError("only a dense table without substitutes can be resident"));
    }
    charges.push_back(table.always_resident ? CacheState::Charge() : state_->ChargeOf(schema));
    charges.back().resident = can_reside;
  }
  state_->Admit(absl::MakeSpan(charges));

  std::vector<std::unique_ptr<Table>> added;
  added.reserve(tables.size());
  const auto set = std::make_shared<TableSet>(*state_, tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    added.push_back(
        std::make_unique<TableState>(*state_, std::move(adapters[i]), charges[i], set, i));
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    TableState& table = TableState::Of(added[i].get());
    LARDER_RETURN_IF_ERROR(tables[i].always_resident || charges[i].resident ? table.MakeResident()
                                                                            : table.MakeCached());
  }
  return added;
}

absl::Status RowCache::ReplaceStores(std::vector<StoreChange> changes) {
  // After the swap these hold the old stores, which then close after the lock below is released.
  std::vector<StoreAdapter::Backing> backings;
  for (StoreChange& change : changes) {
    StoreAdapter& adapter = TableState::Of(change.table).adapter();
    LARDER_ASSIGN_OR_RETURN(backings.emplace_back(),
                            adapter.PrepareReplacement(std::move(change.store)));
  }
  const ReaderWriterLock::Guard writing = state_->prefetch_lock.LockExclusive();
  CHECK(writing);
  for (size_t i = 0; i < changes.size(); ++i)
    TableState::Of(changes[i].table).Replace(backings[i], changes[i].changed_ids);
  return absl::OkStatus();
}

absl::StatusOr<Lease> RowCache::Acquire(absl::Span<const Lookup> lookups, Stream& compute,
                                        Workspace& workspace) {
  if (workspace.state_ == nullptr) workspace.state_ = std::make_unique<LeaseState>(*state_);
  if (&workspace.state_->cache() != state_.get() || workspace.state_->held()) {
    return absl::FailedPreconditionError("a workspace serves one cache, and one lease at a time");
  }
  Lease lease(workspace.state_.get());
  LARDER_RETURN_IF_ERROR(workspace.state_->Acquire(lookups, compute));
  return lease;
}

void RowCache::Prefetch(absl::Span<const Lookup> lookups) {
  auto job = std::make_shared<const PrefetchJob>(lookups);
  if (job->empty()) return;
  state_->prefetcher.Offer(
      [&cache = *state_, job = std::move(job)] { job->Fetch(cache).IgnoreError(); });
}

void RowCache::WaitUntilIdle() {
  state_->loader.Drain();
  state_->prefetcher.Drain();
}

Context& RowCache::context() const { return *state_->device_tier.memory().context; }

RowKernels& RowCache::kernels() const { return *state_->device_tier.memory().kernels; }

ThreadPool& RowCache::pool() const { return state_->pool; }

MemoryUse RowCache::memory_use() const {
  const CacheState::Limits limits = state_->limits();
  return {.device_budget = limits.device,
          .device_used = limits.resident + state_->device_tier.used(),
          .host_budget = limits.host,
          .host_used = state_->host_tier.used()};
}

}  // namespace larder::ps
