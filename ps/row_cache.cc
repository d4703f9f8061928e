#include "ps/row_cache.h"

#include <algorithm>

#include "base/concurrency/try_each.h"
#include "base/status.h"
#include "base/system.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/lease_state.h"
#include "ps/internal/tables/table_set.h"
#include "ps/internal/tables/table_state.h"
#include "ps/warm_up.h"

namespace larder::ps {
namespace {

constexpr int kReadThreads = 4;

// Does not use the cache's thread pool, which the batch that is computing meanwhile needs.
void FetchAnnounced(CacheState& cache, absl::Span<const TableState::Ref> tables, bool reads_wait) {
  if (reads_wait && !cache.read_threads) cache.read_threads.emplace(kReadThreads);
  ForEach(reads_wait ? &*cache.read_threads : nullptr, tables.size(), [&](int64_t i) {
    while (tables[i]->With(&TableState::FetchAnnouncedBlock)) {
    }
  });
}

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
    if (tables[i].always_resident || charges[i].resident) {
      LARDER_RETURN_IF_ERROR(table.MakeResident());
    } else {
      table.AwaitRoom();
    }
  }
  return added;
}

absl::Status RowCache::ReplaceStores(std::vector<StoreChange> changes) {
  std::vector<StoreAdapter::Backing> backings;
  for (StoreChange& change : changes) {
    StoreAdapter& adapter = TableState::Of(change.table).adapter();
    LARDER_ASSIGN_OR_RETURN(backings.emplace_back(),
                            adapter.PrepareReplacement(std::move(change.store)));
  }
  std::vector<TableWarmUp> warm_ups;
  for (size_t i = 0; i < changes.size(); ++i) {
    HotRows dropped = TableState::Of(changes[i].table).Replace(backings[i], changes[i].changed_ids);
    if (!dropped.ids.empty()) warm_ups.push_back({changes[i].table, std::move(dropped)});
  }
  Warm(std::move(warm_ups));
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

absl::StatusOr<WholeRows> RowCache::WholeTable(Table& table) {
  return TableState::Of(&table).WholeTable();
}

void RowCache::Prefetch(absl::Span<const Lookup> lookups) {
  std::vector<TableState::Ref> tables;
  bool reads_wait = false;
  for (const Lookup& lookup : lookups) {
    TableState& table = TableState::Of(lookup.table);
    if (table.resident() || !table.Announce(lookup)) continue;
    tables.push_back(table.ref());
    reads_wait |= table.adapter().reads_wait();
  }
  if (tables.empty()) return;
  state_->prefetcher.Offer([&cache = *state_, tables = std::move(tables), reads_wait] {
    FetchAnnounced(cache, tables, reads_wait);
  });
}

void RowCache::Warm(std::vector<TableWarmUp> tables) {
  // All the tables claim their quotas before the first is loaded.
  std::vector<std::shared_ptr<WarmUp>> warm_ups;
  for (TableWarmUp& each : tables) {
    TableState& table = TableState::Of(each.table);
    if (table.resident() || table.adapter().writable() || each.rows.ids.empty()) continue;
    warm_ups.push_back(std::make_shared<WarmUp>(table, std::exchange(each.rows, {})));
  }
  if (warm_ups.empty()) return;
  state_->warmer.Offer([warm_ups = std::move(warm_ups)]() mutable {
    ThreadPool threads(std::min<int>(kReadThreads, std::ssize(warm_ups)));
    threads.ParallelFor(std::ssize(warm_ups),
                        [&](int64_t i) { std::exchange(warm_ups[i], nullptr)->Run(); });
  });
}

void RowCache::WaitUntilIdle() {
  state_->warmer.Drain();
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
