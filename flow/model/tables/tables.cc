#include "flow/model/tables/tables.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/tables/traced_store.h"
#include "ps/row_cache.h"
#include "ps/store/update.h"

namespace larder {
namespace {

// Past this many, a move empties the tables' share of the cache rather than list the changes.
constexpr int64_t kMostChangedIds = 8 << 20;

}  // namespace

// The tables on one device.
struct ModelTables::Part {
  explicit Part(ps::RowCache& rows) : cache(rows) {}
  ~Part() { cache.context().MakeCurrent().IgnoreError(); }

  ps::RowCache& cache;
  std::vector<std::unique_ptr<ps::Table>> tables;
  std::unique_ptr<program::RowSource> source;
};

struct ModelTables::Move {
  // For each entry, its new rows or null. Afterwards its old ones, which close outside the gate.
  std::vector<std::shared_ptr<ps::RowStore>> rows;
  std::vector<std::vector<ps::StoreChange>> changes;  // For each device.
};

ModelTables::ModelTables(const Engine& engine, std::unique_ptr<TableBinding> binding,
                         bool follows_updates)
    : engine_(engine), binding_(std::move(binding)), follows_updates_(follows_updates) {}

ModelTables::~ModelTables() = default;

absl::StatusOr<std::unique_ptr<ModelTables>> ModelTables::Open(
    const Engine& engine, const program::Program& program, std::unique_ptr<TableBinding> binding,
    bool follows_updates) {
  if (program.devices_size() != engine.group_size())
    return absl::FailedPreconditionError("the program was planned for another group of devices");
  LARDER_ASSIGN_OR_RETURN(std::vector<BoundTable> bound, binding->Bind(program));
  follows_updates &= !binding->origins().empty();
  std::unique_ptr<ModelTables> tables(new ModelTables(engine, std::move(binding), follows_updates));
  for (int i = 0; i < program.tables_size(); ++i) {
    Entry& entry = tables->entries_.emplace_back();
    entry.bound = std::move(bound[i]);
    entry.device = static_cast<int>(program.tables(i).device());
    entry.served.rules = entry.bound.id_rules();
  }
  for (int device = 0; device < engine.group_size(); ++device)
    LARDER_RETURN_IF_ERROR(tables->AddPart(program, device));
  return tables;
}

std::shared_ptr<ps::RowStore> ModelTables::Traced(std::shared_ptr<ps::RowStore> rows) const {
  Trace* trace = engine_.options().trace.get();
  return trace == nullptr ? rows : std::make_shared<TracedStore>(std::move(rows), *trace);
}

absl::Status ModelTables::AddPart(const program::Program& program, int device) {
  std::vector<ps::TableOptions> wanted;
  std::vector<ServedTable*> served(entries_.size());
  for (int i = 0; i < program.tables_size(); ++i) {
    Entry& entry = entries_[i];
    if (entry.device != device) continue;
    served[i] = &entry.served;
    wanted.push_back({.store = Traced(entry.bound.rows),
                      .always_resident = !IsStorable(program.tables(i)),
                      .unknown_ids = entry.bound.unknown_ids()});
  }
  Part& part = *parts_.emplace_back(std::make_unique<Part>(engine_.rows(device)));
  LARDER_RETURN_IF_ERROR(part.cache.context().MakeCurrent());
  LARDER_ASSIGN_OR_RETURN(part.tables, part.cache.AddTables(std::move(wanted)));
  auto added = part.tables.begin();
  for (ServedTable* one : served) {
    if (one == nullptr) continue;
    one->table = (added++)->get();
    any_is_cached_ |= !one->table->resident();
  }
  part.source = RowSourceOver(part.cache, served);
  return absl::OkStatus();
}

std::vector<program::RowSource*> ModelTables::sources() const {
  std::vector<program::RowSource*> sources;
  sources.reserve(parts_.size());
  for (const std::unique_ptr<Part>& part : parts_) sources.push_back(part->source.get());
  return sources;
}

std::set<std::string> ModelTables::InputsOfKeys(const program::Program& program) const {
  std::set<std::string> names;
  for (const bool keyed : {true, false}) {
    for (int i = 0; i < program.tables_size(); ++i) {
      if (entries_[i].bound.rows->schema().keyed != keyed) continue;
      for (const std::string& input : program.tables(i).id_inputs()) {
        if (keyed) names.insert(input);
        if (!keyed) names.erase(input);
      }
    }
  }
  return names;
}

ModelTables::GenerationLock ModelTables::Enter() const {
  if (!follows_updates_) return {};
  return generation_lock_.LockShared();
}

absl::StatusOr<ModelTables::GenerationLock> ModelTables::BeginBatch(
    std::vector<int64_t>* numbers) const {
  GenerationLock batch = Enter();
  LARDER_RETURN_IF_ERROR(failure_);
  if (numbers == nullptr) return batch;
  numbers->clear();
  for (const RowOrigin& origin : binding_->origins()) numbers->push_back(origin.generation.number);
  return batch;
}

std::vector<GenerationReport> ModelTables::Generations() const {
  const GenerationLock batch = Enter();
  std::vector<GenerationReport> reports;
  for (const RowOrigin& origin : binding_->origins()) {
    reports.push_back({.store = origin.store->uri(),
                       .store_namespace = origin.store_namespace,
                       .number = origin.generation.number,
                       .created_unix_seconds = origin.generation.created_unix_seconds,
                       .pinned = origin.named != 0 || origin.generation.pinned});
  }
  for (const Entry& entry : entries_) {
    if (entry.bound.origin != BoundTable::kOwnFiles)
      reports[entry.bound.origin].tables.push_back(entry.bound.config.name);
  }
  return reports;
}

std::vector<TableReport> ModelTables::Reports() const {
  const GenerationLock batch = Enter();
  std::vector<TableReport> reports;
  for (const Entry& entry : entries_) {
    TableReport& report = reports.emplace_back(
        entry.served.Report(parts_[entry.device]->cache.context().properties().name));
    const TableConfig& config = entry.bound.config;
    report.name = config.name;
    report.rows = entry.bound.rows->schema().rows;
    if (config.IsPlaceholder()) report.alias = config.StoredName();
    report.id_description = entry.bound.DescribeIds();
  }
  return reports;
}

absl::StatusOr<bool> ModelTables::Refresh() {
  if (!follows_updates_) return false;
  const std::scoped_lock lock(refresh_mutex_);
  const absl::StatusOr<std::vector<ps::Generation>> generations = ChooseGenerations();
  absl::StatusOr<bool> moved = generations.ok() ? MoveTo(*generations) : generations.status();
  if (!moved.ok() && !absl::IsUnavailable(moved.status())) FailRunsIfDropped();
  return moved;
}

// A store that does not answer is no reason to give up what is loaded.
bool ModelTables::CatchUp() {
  if (follows_updates_) {
    const absl::Status status = Refresh().status();
    return status.ok() || absl::IsUnavailable(status);
  }
  const std::scoped_lock lock(refresh_mutex_);
  const absl::StatusOr<std::vector<ps::Generation>> generations = ChooseGenerations();
  if (!generations.ok()) return absl::IsUnavailable(generations.status());
  return std::ranges::equal(*generations, binding_->origins(), {}, &ps::Generation::id,
                            [](const RowOrigin& origin) { return origin.generation.id(); });
}

absl::StatusOr<std::vector<ps::Generation>> ModelTables::ChooseGenerations() {
  std::vector<ps::Generation> generations;
  for (const RowOrigin& origin : binding_->origins()) {
    LARDER_ASSIGN_OR_RETURN(generations.emplace_back(), origin.Choose(binding_->ownership()));
  }
  return generations;
}

absl::StatusOr<bool> ModelTables::MoveTo(const std::vector<ps::Generation>& generations) {
  Move move;
  move.rows.resize(entries_.size());
  move.changes.resize(parts_.size());
  bool moves = false;
  bool differs = !failure_.ok();
  for (int i = 0; i < std::ssize(generations); ++i) {
    const RowOrigin& origin = binding_->origins()[i];
    differs |= generations[i].pinned != origin.generation.pinned;
    if (generations[i].id() == origin.generation.id() && !torn_) continue;
    LARDER_RETURN_IF_ERROR(Prepare(i, generations[i], move));
    moves = true;
  }
  if (moves || differs) LARDER_RETURN_IF_ERROR(Commit(generations, move));
  return moves;
}

absl::Status ModelTables::Prepare(int origin, const ps::Generation& next, Move& move) const {
  const RowOrigin& from = binding_->origins()[origin];
  LARDER_ASSIGN_OR_RETURN(const auto tables, from.store->OpenTables(next));
  LARDER_ASSIGN_OR_RETURN(const auto changed,
                          ps::ChangedIds(*from.store, from.generation, next, kMostChangedIds));
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.bound.origin != origin) continue;
    const absl::StatusOr<size_t> position = entry.bound.FindIn(next);
    LARDER_RETURN_IF_ERROR(Annotate(
        position.ok() ? entry.bound.CheckSubstitute(*tables[*position]) : position.status(),
        from.Describe(next)));
    move.rows[i] = tables[*position];
    move.changes[entry.device].push_back(
        {entry.served.table, Traced(move.rows[i]), torn_ ? std::nullopt : changed[*position]});
  }
  return absl::OkStatus();
}

absl::Status ModelTables::Commit(const std::vector<ps::Generation>& generations, Move& move) {
  const GenerationLock no_batches = generation_lock_.LockExclusive();
  if (!no_batches)
    return absl::FailedPreconditionError(
        "a model cannot be refreshed from inside one of its own runs");
  bool begun = false;
  for (size_t device = 0; device < parts_.size(); ++device) {
    if (move.changes[device].empty()) continue;
    ps::RowCache& cache = parts_[device]->cache;
    absl::Status status = cache.context().MakeCurrent();
    if (status.ok()) status = cache.ReplaceStores(std::move(move.changes[device]));
    if (!status.ok() && !begun) return status;
    begun = true;
    if (status.ok()) continue;
    torn_ = true;
    failure_ = absl::UnavailableError(
        absl::StrCat("the tables are between two generations: ", status.message()));
    return failure_;
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (move.rows[i] != nullptr) std::swap(entries_[i].bound.rows, move.rows[i]);
  }
  for (size_t i = 0; i < generations.size(); ++i)
    binding_->origins()[i].generation = generations[i];
  torn_ = false;
  failure_ = absl::OkStatus();
  return absl::OkStatus();
}

void ModelTables::FailRunsIfDropped() {
  absl::Status dropped;
  for (const RowOrigin& origin : binding_->origins()) dropped.Update(origin.CheckNotDropped());
  if (dropped.ok() || !failure_.ok()) return;
  if (const GenerationLock no_batches = generation_lock_.LockExclusive()) failure_ = dropped;
}

}  // namespace larder
