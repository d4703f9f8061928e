#include "flow/model/tables/cached_rows.h"

#include <optional>
#include <utility>
#include <vector>

namespace larder {
namespace {

class CachedRows final : public program::RowSource {
 public:
  CachedRows(ps::RowCache& cache, absl::Span<ServedTable* const> tables)
      : cache_(cache), tables_(tables.begin(), tables.end()) {}

  absl::StatusOr<std::unique_ptr<program::RowHolder>> NewHolder() override {
    return std::make_unique<Holder>(*this);
  }

  program::IdRules RulesOf(int table) const override { return tables_[table]->rules; }

  void CountRefusal(int table) override { ++tables_[table]->refusals; }

  void Prefetch(absl::Span<const program::RowRequest> requests) override {
    std::vector<ps::Lookup> lookups;
    Translate(requests, lookups);
    cache_.Prefetch(lookups);
  }

 private:
  class Holder final : public program::RowHolder {
   public:
    explicit Holder(const CachedRows& source) : source_(source) {}

    absl::Status Hold(absl::Span<const program::RowRequest> requests, Stream& stream,
                      absl::Span<RowList> rows) override {
      refused_.reset();
      source_.Translate(requests, lookups_);
      absl::StatusOr<ps::Lease> lease = source_.cache_.Acquire(lookups_, stream, workspace_);
      if (!lease.ok()) {
        if (const auto refused_id = ps::RefusedIdOf(lease.status()))
          refused_ = {requests[refused_id->lookup].table, refused_id->id};
        return lease.status();
      }
      lease_ = *std::move(lease);
      for (size_t i = 0; i < rows.size(); ++i) {
        rows[i] = lease_.rows(i);
        if (requests[i].wraps > 0) source_.tables_[requests[i].table]->wraps += requests[i].wraps;
      }
      return absl::OkStatus();
    }

    std::optional<program::MissingId> refused() const override { return refused_; }

    void Release() override { lease_ = {}; }

   private:
    const CachedRows& source_;
    std::vector<ps::Lookup> lookups_;
    ps::Workspace workspace_;
    ps::Lease lease_;
    std::optional<program::MissingId> refused_;
  };

  void Translate(absl::Span<const program::RowRequest> requests,
                 std::vector<ps::Lookup>& lookups) const {
    lookups.clear();
    for (const program::RowRequest& request : requests) {
      const ServedTable& served = *tables_[request.table];
      lookups.push_back({.table = served.table,
                         .ids = request.ids,
                         .padding_id = request.skipped,
                         .ids_in_range = !served.rules.open});
    }
  }

  ps::RowCache& cache_;
  const std::vector<ServedTable*> tables_;
};

}  // namespace

TableReport ServedTable::Report(std::string device) const {
  const ps::TableSchema& schema = table->schema();
  const ps::TableStats stats = table->stats();
  return {.name = schema.name,
          .rows = schema.rows,
          .width = schema.width,
          .type = schema.type,
          .device = std::move(device),
          .cached = !table->resident(),
          .lookups = stats.lookups,
          .device_hits = stats.device_hits,
          .host_hits = stats.host_hits,
          .store_reads = stats.store_reads,
          .evictions = stats.evictions,
          .writebacks = stats.writebacks,
          .cache_bytes = stats.cache_bytes,
          .store_calls = stats.store_calls,
          .store_errors = stats.store_errors,
          .store_nanoseconds = stats.store_nanoseconds,
          .unknown_ids = stats.unknown_ids + refusals,
          .substitutes = stats.substitutes,
          .wraps = wraps,
          .keyed = schema.keyed};
}

std::unique_ptr<program::RowSource> RowSourceOver(ps::RowCache& cache,
                                                  absl::Span<ServedTable* const> tables) {
  return std::make_unique<CachedRows>(cache, tables);
}

}  // namespace larder
