#include "flow/model/sizing/miniature_cache.h"

#include <cstddef>
#include <utility>

#include "base/status.h"
#include "ps/store/row_store.h"

namespace larder {
namespace {

// Has a row for every id that its schema admits. Nothing reads the rows' values, so the store
// leaves the buffers as they are.
class BlankStore final : public ps::RowStore {
 public:
  using RowStore::RowStore;

  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    for (ps::RowRef& row : rows) row.found = schema().Admits(row.id);
    return absl::OkStatus();
  }

  bool reads_wait() const override { return false; }
};

ps::TableOptions MiniatureOf(const TableReport& table, double rate) {
  using Action = ps::UnknownIds::Action;
  return {
      .store = std::make_shared<BlankStore>(ps::TableSchema{.name = table.name,
                                                            .rows = IdSampler::RowsAt(table, rate),
                                                            .width = table.width,
                                                            .type = table.type,
                                                            .keyed = table.keyed}),
      .unknown_ids = {.action = table.has_substitute ? Action::kZeros : Action::kError}};
}

}  // namespace

absl::StatusOr<std::unique_ptr<MiniatureCache>> MiniatureCache::Create(
    const Device& cpu, ThreadPool& pool, absl::Span<const TableReport> tables, CacheSize size,
    double rate) {
  std::unique_ptr<MiniatureCache> miniature(new MiniatureCache(rate));
  LARDER_ASSIGN_OR_RETURN(miniature->stream_, cpu.context->CreateStream());
  LARDER_ASSIGN_OR_RETURN(miniature->cache_, ps::RowCache::Create(*cpu.context, *cpu.row_kernels,
                                                                  pool, {.device_cache = size}));
  std::vector<ps::TableOptions> options;
  for (const TableReport& table : tables) {
    if (!table.read_whole) options.push_back(MiniatureOf(table, rate));
  }
  LARDER_ASSIGN_OR_RETURN(auto added, miniature->cache_->AddTables(std::move(options)));
  auto next = added.begin();
  for (const TableReport& table : tables)
    miniature->tables_.push_back(table.read_whole ? nullptr : std::move(*next++));
  return miniature;
}

absl::Status MiniatureCache::Replay(absl::Span<const RankedIds> lookups) {
  if (sampled_ids_.size() < lookups.size()) sampled_ids_.resize(lookups.size());
  std::vector<ps::Lookup> batch;
  for (const RankedIds& lookup : lookups) {
    if (IsResident(lookup.table)) continue;
    std::vector<int64_t>& sampled = sampled_ids_[batch.size()];
    sampled.clear();
    for (size_t i = 0; rate_ < 1 && i < lookup.ranks.size(); ++i) {
      if (lookup.ranks[i] < rate_) sampled.push_back(lookup.renumbered[i]);
    }
    batch.push_back(
        {.table = tables_[lookup.table].get(), .ids = rate_ < 1 ? sampled : lookup.ids});
  }
  LARDER_ASSIGN_OR_RETURN(const ps::Lease lease, cache_->Acquire(batch, *stream_, workspace_));
  return stream_->Synchronize();
}

int64_t MiniatureCache::MissesOf(int table) const {
  const ps::TableStats stats = tables_[table]->stats();
  return stats.lookups - stats.device_hits - stats.host_hits;
}

}  // namespace larder
