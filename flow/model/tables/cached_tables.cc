#include "flow/model/tables/cached_tables.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "flow/model/tables/traced_store.h"

namespace larder {
namespace {

// Serves a program's lookups from one device's row cache. `tables` follows the program's list of
// tables, with null for a table on another device.
class CachedRows final : public program::RowSource {
 public:
  CachedRows(ps::RowCache& cache, absl::Span<ServedTable* const> tables)
      : cache_(cache), tables_(tables.begin(), tables.end()) {}

  absl::StatusOr<std::unique_ptr<program::RowHolder>> NewHolder() override {
    return std::make_unique<Holder>(*this);
  }

  program::IdRules RulesOf(int table) const override { return tables_[table]->rules; }

  std::optional<RowFormat> FormatOf(int table) const override {
    return tables_[table]->table->schema().type;
  }

  void CountRefusal(int table) override { ++tables_[table]->refusals; }

  absl::StatusOr<WholeRows> WholeTable(int table) override {
    LARDER_ASSIGN_OR_RETURN(const ps::WholeRows rows, cache_.WholeTable(*tables_[table]->table));
    return WholeRows{rows.data, rows.revision};
  }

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

TableReport ReportOf(const ServedTable& served, std::string device) {
  const ps::TableSchema& schema = served.table->schema();
  const ps::TableStats stats = served.table->stats();
  return {.name = served.name,
          .rows = schema.rows,
          .width = schema.width,
          .type = schema.type,
          .device = std::move(device),
          .cached = !served.table->resident(),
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
          .unknown_ids = stats.unknown_ids + served.refusals,
          .substitutes = stats.substitutes,
          .wraps = served.wraps,
          .alias = served.bound.PlaceholderAlias(),
          .keyed = schema.keyed,
          .id_description = served.bound.DescribeIds(),
          .has_substitute = served.bound.config.unknown_ids != TableConfig::UnknownIds::kError,
          .read_whole = served.bound.read_whole};
}

}  // namespace

// The handles and sources on one device, which must be destroyed while its context is current.
struct CachedTables::DeviceTables {
  explicit DeviceTables(ps::RowCache& rows) : cache(rows) {}
  ~DeviceTables() { cache.context().MakeCurrent().IgnoreError(); }

  ps::RowCache& cache;
  std::vector<std::unique_ptr<ps::Table>> handles;
  std::vector<std::unique_ptr<program::RowSource>> sources;
};

CachedTables::CachedTables(const Engine& engine) : engine_(engine) {
  for (int device = 0; device < engine.group_size(); ++device)
    devices_.push_back(std::make_unique<DeviceTables>(engine.rows(device)));
}

CachedTables::~CachedTables() = default;

ServedTable& CachedTables::Declare(std::string name, BoundTable bound, int device) {
  ServedTable& served = tables_.emplace_back();
  served.name = std::move(name);
  served.bound = std::move(bound);
  served.device = device;
  served.rules = served.bound.id_rules();
  return served;
}

absl::Status CachedTables::AddToCaches() {
  for (int device = 0; device < engine_.group_size(); ++device)
    LARDER_RETURN_IF_ERROR(AddToCache(device));
  return absl::OkStatus();
}

absl::Status CachedTables::AddToCache(int device) {
  std::vector<ServedTable*> added;
  std::vector<ps::TableOptions> options;
  for (ServedTable& served : tables_) {
    if (served.device != device || served.table != nullptr) continue;
    added.push_back(&served);
    options.push_back({.store = Traced(served.bound.rows),
                       .always_resident = served.bound.read_whole,
                       .unknown_ids = served.bound.unknown_ids()});
  }
  DeviceTables& on_device = *devices_[device];
  LARDER_RETURN_IF_ERROR(on_device.cache.context().MakeCurrent());
  LARDER_ASSIGN_OR_RETURN(on_device.handles, on_device.cache.AddTables(std::move(options)));
  for (size_t i = 0; i < added.size(); ++i) added[i]->table = on_device.handles[i].get();
  return absl::OkStatus();
}

program::RowSource& CachedTables::NewSource(const program::Program& program, int device) {
  std::vector<ServedTable*> tables;
  for (const program::Table& table : program.tables()) {
    const auto served = std::ranges::find(tables_, table.name(), &ServedTable::name);
    CHECK(served != tables_.end()) << table.name();
    tables.push_back(served->device == device ? &*served : nullptr);
  }
  DeviceTables& on_device = *devices_[device];
  return *on_device.sources.emplace_back(std::make_unique<CachedRows>(on_device.cache, tables));
}

std::shared_ptr<ps::RowStore> CachedTables::Traced(std::shared_ptr<ps::RowStore> rows) const {
  Trace* trace = engine_.options().trace.get();
  return trace == nullptr ? rows : std::make_shared<TracedStore>(std::move(rows), *trace);
}

std::vector<TableReport> CachedTables::Reports() const {
  std::vector<TableReport> reports;
  reports.reserve(tables_.size());
  for (const ServedTable& served : tables_)
    reports.push_back(ReportOf(served, engine_.rows(served.device).context().properties().name));
  return reports;
}

// One table at a time, since the row cache's lists are several times as large as the packed lists.
HotIds CachedTables::CollectHotIds() const {
  HotIds ids;
  for (const ServedTable& served : tables_) {
    if (served.table->resident()) continue;
    ps::HotRows rows = served.table->hot_rows();
    ids.Set(served.name, {std::move(rows.ids), std::move(rows.uses)});
  }
  ids.KeepMostUsed(HotIds::kMaxIds);
  return ids;
}

int64_t CachedTables::Warm(const HotIds& ids) const {
  int64_t count = 0;
  std::vector<std::vector<ps::TableWarmUp>> by_device(devices_.size());
  for (const ServedTable& served : tables_) {
    if (served.table->resident()) continue;
    HotIds::List list = ids.Get(served.name);
    // If the table has shrunk, the ids that it has lost must not claim room. They come last.
    while (!list.ids.empty() && !served.table->schema().Admits(list.ids.back())) {
      list.ids.pop_back();
      list.uses.pop_back();
    }
    if (list.ids.empty()) continue;
    count += std::ssize(list.ids);
    by_device[served.device].push_back({served.table, {std::move(list.ids), std::move(list.uses)}});
  }
  for (size_t device = 0; device < devices_.size(); ++device) {
    if (!by_device[device].empty()) devices_[device]->cache.Warm(std::move(by_device[device]));
  }
  return count;
}

bool CachedTables::GainFromPrefetch() const {
  return std::ranges::any_of(
      tables_, [](const ServedTable& served) { return served.table->gains_from_prefetch(); });
}

}  // namespace larder
