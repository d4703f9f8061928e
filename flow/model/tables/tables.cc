#include "flow/model/tables/tables.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/row_cache.h"
#include "ps/store/update.h"

namespace larder {
namespace {

// If more ids than this differ between two generations, a move evicts all of the tables' cached
// rows instead of listing the changed ids.
constexpr int64_t kMostChangedIds = 8 << 20;

}  // namespace

// A move to other generations that has been prepared but not yet committed.
struct ModelTables::PendingMove {
  // Each table's new store, or null if it does not change. Commit swaps the old stores in here, so
  // that they are closed after the generation lock is released.
  std::vector<std::shared_ptr<ps::RowStore>> rows;
  std::vector<std::vector<ps::StoreChange>> changes;  // For each device.
};

ModelTables::ModelTables(const Engine& engine, std::unique_ptr<TableBinding> binding,
                         bool follows_updates)
    : engine_(engine),
      binding_(std::move(binding)),
      follows_updates_(follows_updates),
      tables_(engine) {}

absl::StatusOr<std::unique_ptr<ModelTables>> ModelTables::Open(
    const Engine& engine, const program::Program& program, std::unique_ptr<TableBinding> binding,
    bool follows_updates) {
  if (program.devices_size() != engine.group_size())
    return absl::FailedPreconditionError("the program was planned for another group of devices");
  std::vector<std::string> keyed = binding->KeyedTables();
  LARDER_ASSIGN_OR_RETURN(std::vector<BoundTable> bound, binding->Bind(program));
  follows_updates &= !binding->origins().empty();
  std::unique_ptr<ModelTables> opened(new ModelTables(engine, std::move(binding), follows_updates));
  opened->keyed_tables_ = std::move(keyed);
  for (int i = 0; i < program.tables_size(); ++i) {
    const program::Table& table = program.tables(i);
    opened->tables_.Declare(table.name(), std::move(bound[i]), static_cast<int>(table.device()));
  }
  LARDER_RETURN_IF_ERROR(opened->tables_.AddToCaches());
  for (int device = 0; device < engine.group_size(); ++device)
    opened->sources_.push_back(&opened->tables_.NewSource(program, device));
  // Otherwise the first batch would wait for these tables.
  for (int i = 0; i < program.tables_size(); ++i) {
    if (program.tables(i).multiplied_by().empty()) continue;
    LARDER_RETURN_IF_ERROR(opened->sources_[program.tables(i).device()]->WholeTable(i).status());
  }
  return opened;
}

ModelTables::GenerationLock ModelTables::LockGenerations() const {
  if (!follows_updates_) return {};
  return generation_lock_.LockShared();
}

absl::StatusOr<ModelTables::GenerationLock> ModelTables::BeginBatch(
    std::vector<int64_t>* numbers) const {
  GenerationLock batch = LockGenerations();
  LARDER_RETURN_IF_ERROR(failure_);
  if (numbers == nullptr) return batch;
  numbers->clear();
  for (const RowOrigin& origin : binding_->origins()) numbers->push_back(origin.generation.number);
  return batch;
}

std::vector<GenerationReport> ModelTables::Generations() const {
  const GenerationLock batch = LockGenerations();
  std::vector<GenerationReport> reports;
  for (const RowOrigin& origin : binding_->origins()) {
    reports.push_back({.store = origin.store->uri(),
                       .store_namespace = origin.store_namespace,
                       .number = origin.generation.number,
                       .created_unix_seconds = origin.generation.created_unix_seconds,
                       .pinned = origin.named != 0 || origin.generation.pinned});
  }
  for (size_t i = 0; i < tables_.size(); ++i) {
    const ServedTable& served = tables_[i];
    if (served.bound.origin != BoundTable::kOwnFiles)
      reports[served.bound.origin].tables.push_back(served.name);
  }
  return reports;
}

std::vector<TableReport> ModelTables::Reports() const {
  const GenerationLock batch = LockGenerations();
  std::vector<TableReport> reports = tables_.Reports();
  // A keyed table's size changes with the generation, and the row cache knows only the first size.
  for (size_t i = 0; i < reports.size(); ++i)
    reports[i].rows = tables_[i].bound.rows->schema().rows;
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

// An unavailable store is no reason to discard the loaded model.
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
  PendingMove move;
  move.rows.resize(tables_.size());
  move.changes.resize(engine_.group_size());
  bool moves = false;
  bool differs = !failure_.ok();
  for (int i = 0; i < std::ssize(generations); ++i) {
    const RowOrigin& origin = binding_->origins()[i];
    differs |= generations[i].pinned != origin.generation.pinned;
    if (generations[i].id() == origin.generation.id() && !generations_mixed_) continue;
    LARDER_RETURN_IF_ERROR(Prepare(i, generations[i], move));
    moves = true;
  }
  if (moves || differs) LARDER_RETURN_IF_ERROR(Commit(generations, move));
  return moves;
}

absl::Status ModelTables::Prepare(int origin, const ps::Generation& next, PendingMove& move) const {
  const RowOrigin& from = binding_->origins()[origin];
  LARDER_ASSIGN_OR_RETURN(const auto tables, from.store->OpenTables(next));
  LARDER_ASSIGN_OR_RETURN(const auto changed,
                          ps::ChangedIds(*from.store, from.generation, next, kMostChangedIds));
  for (size_t i = 0; i < tables.size(); ++i) {
    if (changed[i].has_value() && changed[i]->empty()) continue;
    LARDER_RETURN_IF_ERROR(Annotate(
        binding_->CheckFileIsCurrent(next.spec.tables[i].name, *tables[i]), from.Describe(next)));
  }
  for (size_t i = 0; i < tables_.size(); ++i) {
    const ServedTable& served = tables_[i];
    if (served.bound.origin != origin) continue;
    const absl::StatusOr<size_t> position = served.bound.FindIn(next);
    LARDER_RETURN_IF_ERROR(Annotate(
        position.ok() ? served.bound.CheckSubstitute(*tables[*position]) : position.status(),
        from.Describe(next)));
    move.rows[i] = tables[*position];
    move.changes[served.device].push_back({served.table, tables_.Traced(move.rows[i]),
                                           generations_mixed_ ? std::nullopt : changed[*position]});
  }
  return absl::OkStatus();
}

absl::Status ModelTables::Commit(const std::vector<ps::Generation>& generations,
                                 PendingMove& move) {
  const GenerationLock no_batches = generation_lock_.LockExclusive();
  if (!no_batches)
    return absl::FailedPreconditionError(
        "a model cannot be refreshed from inside one of its own runs");
  bool begun = false;
  for (int device = 0; device < engine_.group_size(); ++device) {
    if (move.changes[device].empty()) continue;
    ps::RowCache& cache = engine_.rows(device);
    absl::Status status = cache.context().MakeCurrent();
    if (status.ok()) status = cache.ReplaceStores(std::move(move.changes[device]));
    if (!status.ok() && !begun) return status;
    begun = true;
    if (status.ok()) continue;
    generations_mixed_ = true;
    failure_ = absl::UnavailableError(
        absl::StrCat("the tables are between two generations: ", status.message()));
    return failure_;
  }
  for (size_t i = 0; i < tables_.size(); ++i) {
    if (move.rows[i] != nullptr) std::swap(tables_[i].bound.rows, move.rows[i]);
  }
  for (size_t i = 0; i < generations.size(); ++i)
    binding_->origins()[i].generation = generations[i];
  generations_mixed_ = false;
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
