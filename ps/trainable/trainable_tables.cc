#include "ps/trainable/trainable_tables.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/concurrency/try_each.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "base/system.h"
#include "device/cpu/row_backend.h"
#include "ps/embeddings.h"
#include "ps/store/memory_store.h"
#include "ps/trainable/replacement.h"
#include "ps/trainable/run_folder.h"
#include "ps/trainable/saved_table.h"
#include "ps/trainable/working_tables.h"

namespace larder::ps {

// It is made at the first lookup, by when the size of the optimizer's state is usually known.
struct TrainableTables::Cache {
  Device device;
  std::unique_ptr<RowCache> rows;
  std::unique_ptr<Embeddings> embeddings;
  bool has_changes = false;
};

namespace {

std::string ShapeOf(const TableDescription& table) {
  return absl::StrCat(table.rows ? absl::StrCat(*table.rows) : "any ids", " x ", table.width);
}

absl::Status CheckDescription(const TableDescription& table, const CacheSize& cache) {
  const auto refuse = [&](const char* why) {
    return BlameTable(table, absl::InvalidArgumentError(why));
  };
  if (table.shard.index >= table.shard.count) return refuse("it has no such shard");
  LARDER_RETURN_IF_ERROR(table.schema().Validate());
  if (table.width == 0) return refuse("its width must be positive");
  if (!(table.initial.scale >= 0 && std::isfinite(table.initial.scale)))
    return refuse("the scale of its initial values must be finite and not negative");
  if (!table.rows && cache.Resolve(0) != cache.Resolve(int64_t{1} << 40))
    return refuse("it takes any ids, so its cache must be a size and not a percentage");
  return absl::OkStatus();
}

}  // namespace

TrainableTables::TrainableTables(std::vector<TableDescription> tables, TrainableOptions options)
    : options_(std::move(options)),
      tables_(std::move(tables)),
      restarts_(tables_.size()),
      gradients_(tables_.size()) {
  for (size_t i = 0; i < size(); ++i) gradients_[i].Reset(tables_[i].width);
}

TrainableTables::~TrainableTables() { DropCache(); }

absl::StatusOr<std::unique_ptr<TrainableTables>> TrainableTables::Create(
    std::vector<TableDescription> tables, TrainableOptions options) {
  if (tables.empty()) return absl::InvalidArgumentError("there must be at least one table");
  if (options.pool == nullptr) return absl::InvalidArgumentError("the tables need a thread pool");
  for (const TableDescription& table : tables)
    LARDER_RETURN_IF_ERROR(CheckDescription(table, options.cache));
  if (!options.folder.empty()) {
    LARDER_RETURN_IF_ERROR(MakeFolder(options.folder));
    if (!IsFolder(options.folder))
      return absl::InvalidArgumentError(options.folder + " is not a folder");
    LARDER_ASSIGN_OR_RETURN(options.folder, RealPath(options.folder));
  }
  return std::unique_ptr<TrainableTables>(
      new TrainableTables(std::move(tables), std::move(options)));
}

TableDescription TrainableTables::Describe(size_t table) const {
  const std::scoped_lock lock(mutex_);
  return DescribeLocked(table);
}

TableStats TrainableTables::stats(size_t table) const {
  const std::scoped_lock lock(mutex_);
  return cache_ == nullptr ? TableStats() : cache_->embeddings->table(table).stats();
}

bool TrainableTables::resident(size_t table) const {
  const std::scoped_lock lock(mutex_);
  return cache_ != nullptr && cache_->embeddings->table(table).table().resident();
}

absl::Status TrainableTables::LookUp(absl::Span<const TableLookup> lookups,
                                     absl::Span<const absl::Span<float>> results) {
  if (lookups.size() != results.size())
    return absl::InvalidArgumentError("there must be a result for each lookup");
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(PrepareCache());
  // With only a few lookups, the threads are better used within each.
  const bool side_by_side = std::ssize(lookups) >= 2 * options_.pool->size();
  return TryEach(side_by_side ? options_.pool.get() : nullptr, lookups.size(), [&](size_t i) {
    const TableLookup& lookup = lookups[i];
    LARDER_RETURN_IF_ERROR(CheckIdsInRange(tables_[lookup.table].schema(), lookup.bags.ids));
    const EmbeddingTable& table = cache_->embeddings->table(lookup.table);
    return lookup.pools ? table.Pool(lookup.bags, results[i])
                        : table.Lookup(lookup.bags.ids, results[i]);
  });
}

absl::Status TrainableTables::Assign(size_t table, absl::Span<const int64_t> ids,
                                     absl::Span<const float> rows) {
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(PrepareChange());
  return cache_->embeddings->table(table).Assign(ids, rows);
}

absl::StatusOr<std::shared_ptr<RowStore>> TrainableTables::Rows(size_t table) {
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(PrepareFiles());
  LARDER_RETURN_IF_ERROR(WriteBack());
  return working_->Rows(table);
}

absl::StatusOr<std::shared_ptr<RowStore>> TrainableTables::WrittenRecords(size_t table) {
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(PrepareFiles());
  LARDER_RETURN_IF_ERROR(WriteBack());
  return working_->written(table);
}

absl::StatusOr<std::vector<int64_t>> TrainableTables::WrittenIds(size_t table) {
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<RowStore> rows, Rows(table));
  std::vector<int64_t> ids;
  LARDER_RETURN_IF_ERROR(rows->Scan([&](absl::Span<const RowRef> block) {
    for (const RowRef& row : block) ids.push_back(row.id);
    return options_.interrupted && options_.interrupted()
               ? absl::CancelledError("listing the ids was interrupted")
               : absl::OkStatus();
  }));
  return ids;
}

absl::Status TrainableTables::AddGradients(absl::Span<const ResultGradient> gradients) {
  const std::scoped_lock lock(mutex_);
  std::map<size_t, std::vector<const ResultGradient*>> by_table;
  for (const ResultGradient& each : gradients) by_table[each.lookup.table].push_back(&each);
  const std::vector<std::pair<size_t, std::vector<const ResultGradient*>>> work(by_table.begin(),
                                                                                by_table.end());
  return TryEach(options_.pool.get(), work.size(), [&](size_t i) {
    const size_t table = work[i].first;
    for (const ResultGradient* each : work[i].second)
      LARDER_RETURN_IF_ERROR(BlameTable(tables_[table], AddRowGradients(*each, gradients_[table])));
    gradients_[table].Norm();  // This costs little while the sums are in the processor's cache.
    return absl::OkStatus();
  });
}

void TrainableTables::ScaleGradient(size_t table, float factor) {
  const std::scoped_lock lock(mutex_);
  gradients_[table].Scale(factor);
}

void TrainableTables::ClearGradient(size_t table) {
  const std::scoped_lock lock(mutex_);
  gradients_[table].Reset(tables_[table].width);
}

double TrainableTables::GradientNorm(size_t table) {
  const std::scoped_lock lock(mutex_);
  return gradients_[table].Norm();
}

TrainableTables::Gradient TrainableTables::CopyGradient(size_t table) const {
  const std::scoped_lock lock(mutex_);
  const GradientSums& sums = gradients_[table];
  return {{sums.ids().begin(), sums.ids().end()},
          {sums.sums(), sums.sums() + sums.ids().size() * sums.width()}};
}

void TrainableTables::UseOptimizer(size_t table, const OptimizerState& state, bool restart) {
  const std::scoped_lock lock(mutex_);
  const TableDescription& stored = tables_[table];
  const bool was_restarted = restarts_[table].has_value();
  if (stored.steps == 0 && stored.state == state) {
    restarts_[table].reset();
  } else if (restart || was_restarted || stored.steps == 0 || stored.state.kind != state.kind) {
    restarts_[table] = state;
  }
}

absl::Status TrainableTables::Step(absl::Span<const size_t> tables, const Optimizer& optimizer,
                                   double rate_decay) {
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(PrepareChange());
  std::map<double, std::vector<TableGradients>> by_divisor;
  for (const size_t table : tables) {
    const GradientSums& sums = gradients_[table];
    by_divisor[1 + static_cast<double>(tables_[table].steps) * rate_decay].push_back(
        {.table = table,
         .ids = sums.ids(),
         .values = {sums.sums(), sums.ids().size() * sums.width()},
         .is_summed = true});
  }
  for (const auto& [divisor, gradients] : by_divisor) {
    Optimizer decayed = optimizer;
    decayed.learning_rate /= divisor;
    LARDER_RETURN_IF_ERROR(cache_->embeddings->ApplyGradients(gradients, decayed));
    for (const TableGradients& each : gradients)
      tables_[each.table].steps = cache_->embeddings->table(each.table).steps();
  }
  return absl::OkStatus();
}

absl::Status TrainableTables::StepEach(absl::Span<const Selection> selections,
                                       const Optimizer& optimizer, double rate_decay) {
  ThreadPool* const pool = selections.empty() ? nullptr : selections[0].owner->options_.pool.get();
  return TryEach(pool, selections.size(), [&](size_t i) {
    return selections[i].owner->Step(selections[i].tables, optimizer, rate_decay);
  });
}

absl::StatusOr<std::string> TrainableTables::Save(size_t table) {
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(PrepareFiles());
  LARDER_RETURN_IF_ERROR(WriteBack());
  if (options_.folder.empty()) return EncodeSavedTable(tables_[table], *working_->written(table));
  if (checkpoint_.empty() || !Exists(PathOf({options_.folder, checkpoint_}))) {
    LARDER_ASSIGN_OR_RETURN(checkpoint_, working_->AddCheckpoint());
  }
  return EncodeSavedTable(tables_[table], {options_.folder, checkpoint_, table});
}

absl::Status TrainableTables::Load(absl::Span<const Source> sources, const Confirm& confirm) {
  if (sources.size() != size())
    return absl::InvalidArgumentError("there must be a source for each table");
  const std::scoped_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(CheckOpen());
  std::vector<Replacement> replacements;
  for (size_t i = 0; i < size(); ++i) {
    absl::StatusOr<Replacement> replacement = Resolve(i, sources[i]);
    LARDER_RETURN_IF_ERROR(BlameTable(tables_[i], replacement.status()));
    TableDescription& loaded = replacement->description;
    if (loaded.rows != tables_[i].rows || loaded.width != tables_[i].width) {
      return BlameTable(
          tables_[i], absl::InvalidArgumentError(absl::StrCat("its shape is ", ShapeOf(tables_[i]),
                                                              ", not ", ShapeOf(loaded))));
    }
    loaded.name = tables_[i].name;
    loaded.shard = tables_[i].shard;
    replacements.push_back(*std::move(replacement));
  }
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<WorkingTables> working, TryLinking(replacements));
  const bool is_linked = working != nullptr;
  if (!is_linked) {
    LARDER_RETURN_IF_ERROR(OpenCheckpoints(absl::MakeSpan(replacements)));
    LARDER_ASSIGN_OR_RETURN(working, Copy(replacements));
  }
  if (confirm) LARDER_RETURN_IF_ERROR(confirm());
  Install(std::move(working), replacements);
  if (is_linked) {
    checkpoint_ = replacements.front().parts.front().checkpoint.name;
    RunFolder::TidyUnused(options_.folder).IgnoreError();  // Leftovers only take up space.
  }
  return absl::OkStatus();
}

void TrainableTables::Close() {
  const std::scoped_lock lock(mutex_);
  DropCache();
  working_.reset();
  closed_ = true;
}

absl::Status TrainableTables::CheckOpen() const {
  return closed_ ? absl::FailedPreconditionError("the tables have been closed") : absl::OkStatus();
}

TableDescription TrainableTables::DescribeLocked(size_t table) const {
  TableDescription description = tables_[table];
  if (restarts_[table].has_value()) {
    description.state = *restarts_[table];
    description.steps = 0;
  }
  return description;
}

absl::Status TrainableTables::PrepareFiles() {
  LARDER_RETURN_IF_ERROR(CheckOpen());
  const auto restarts = [](const auto& state) { return state.has_value(); };
  if (working_ != nullptr && std::ranges::none_of(restarts_, restarts)) return absl::OkStatus();
  std::vector<Replacement> replacements(size());
  for (size_t i = 0; i < size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(replacements[i], Current(i));
  }
  LARDER_ASSIGN_OR_RETURN(auto working, Copy(replacements));
  Install(std::move(working), replacements);
  return absl::OkStatus();
}

absl::Status TrainableTables::PrepareCache() {
  LARDER_RETURN_IF_ERROR(PrepareFiles());
  if (cache_ != nullptr) return absl::OkStatus();
  auto cache = std::make_unique<Cache>();
  ThreadPool& pool = *options_.pool;
  LARDER_ASSIGN_OR_RETURN(cache->device, OpenDevice("cpu", {CpuRowBackend()}, pool));
  CacheSize budget = options_.cache;
  if (budget.is_auto() && options_.workers_on_machine > 1)
    budget = CacheSize::Bytes(AvailableMemory() / 2 / options_.workers_on_machine);
  LARDER_ASSIGN_OR_RETURN(cache->rows,
                          RowCache::Create(*cache->device.context, *cache->device.row_kernels, pool,
                                           {.device_cache = budget}));
  LARDER_ASSIGN_OR_RETURN(cache->embeddings, Embeddings::OpenToWrite(*cache->rows, working_));
  for (size_t i = 0; i < size(); ++i) cache->embeddings->table(i).set_steps(tables_[i].steps);
  // An empty lookup reads all resident tables now, while the pool is free to share that work.
  LARDER_RETURN_IF_ERROR(cache->embeddings->table(0).Lookup({}, {}));
  cache_ = std::move(cache);
  return absl::OkStatus();
}

absl::Status TrainableTables::PrepareChange() {
  LARDER_RETURN_IF_ERROR(PrepareCache());
  cache_->has_changes = true;
  checkpoint_.clear();
  return absl::OkStatus();
}

absl::Status TrainableTables::WriteBack() {
  if (cache_ == nullptr || !cache_->has_changes) return absl::OkStatus();
  for (size_t i = 0; i < size(); ++i)
    LARDER_RETURN_IF_ERROR(cache_->embeddings->table(i).table().WriteBack());
  cache_->has_changes = false;
  return absl::OkStatus();
}

absl::StatusOr<Replacement> TrainableTables::Current(size_t table) {
  LARDER_RETURN_IF_ERROR(CheckOpen());
  LARDER_RETURN_IF_ERROR(WriteBack());
  Replacement current{.description = DescribeLocked(table),
                      .keeps_state = !restarts_[table].has_value()};
  if (working_ != nullptr) current.AddPart(tables_[table].shard, working_->written(table));
  return current;
}

absl::StatusOr<Replacement> TrainableTables::Resolve(size_t table, const Source& source) {
  if (const auto* const other = std::get_if<Other>(&source)) {
    if (other->tables == this) return absl::InvalidArgumentError("it cannot be its own source");
    const std::scoped_lock lock(other->tables->mutex_);
    const Shard& shard = other->tables->tables_[other->table].shard;
    if (shard.count > 1 && shard != tables_[table].shard)
      return absl::InvalidArgumentError("its source is sharded over other workers");
    LARDER_ASSIGN_OR_RETURN(Replacement replacement, other->tables->Current(other->table));
    if (other->seed) replacement.description.initial.seed = *other->seed;
    return replacement;
  }
  if (const auto* const weights = std::get_if<Weights>(&source)) {
    Replacement replacement{.description = DescribeLocked(table), .keeps_state = false};
    replacement.description.steps = 0;
    TableSchema schema = replacement.description.schema();
    schema.rows = tables_[table].rows.value_or(0);
    schema.state_width = 0;
    if (schema.keyed || std::ssize(weights->rows) != schema.rows * schema.width)
      return absl::InvalidArgumentError("the weights do not have its shape");
    LARDER_ASSIGN_OR_RETURN(
        auto store, OpenMemoryStore(schema, {std::shared_ptr<void>(), weights->rows.data()}));
    replacement.AddPart(Shard(), std::move(store));
    return replacement;
  }
  const auto* const bytes = std::get_if<Saved>(&source);
  if (bytes == nullptr) return Current(table);
  return ReplacementFromSaved(bytes->bytes, tables_[table].shard, options_.folder);
}

absl::StatusOr<std::shared_ptr<WorkingTables>> TrainableTables::TryLinking(
    absl::Span<const Replacement> replacements) {
  const auto has_one_part = [](const Replacement& each) {
    return each.parts.size() == 1 && each.parts.front().shard == each.description.shard;
  };
  if (!std::ranges::all_of(replacements, has_one_part)) return nullptr;
  const CheckpointRef& checkpoint = replacements.front().parts.front().checkpoint;
  if (checkpoint.name.empty() || checkpoint.folder != options_.folder) return nullptr;
  LARDER_ASSIGN_OR_RETURN(const auto schemas, ReadCheckpointSchemas(PathOf(checkpoint)));
  if (schemas.size() != size()) return nullptr;
  std::vector<TableDescription> tables;
  for (size_t i = 0; i < size(); ++i) {
    const Replacement& each = replacements[i];
    const CheckpointRef& own = each.parts.front().checkpoint;
    if (own.name != checkpoint.name || own.table != i) return nullptr;
    LARDER_RETURN_IF_ERROR(CheckHolds(checkpoint, &schemas[i], each.description));
    tables.push_back(each.description);
  }
  const bool is_own = working_ != nullptr && working_->run()->Made(checkpoint.name);
  const absl::StatusOr<std::shared_ptr<RunFolder>> run =
      is_own ? working_->run() : RunFolder::Continue(options_.folder, checkpoint.name);
  if (absl::IsAborted(run.status())) return nullptr;
  LARDER_RETURN_IF_ERROR(run.status());
  return WorkingTables::Open(*run, std::move(tables), PathOf(checkpoint));
}

absl::StatusOr<std::shared_ptr<WorkingTables>> TrainableTables::Copy(
    absl::Span<const Replacement> replacements) {
  LARDER_ASSIGN_OR_RETURN(
      auto run, working_ != nullptr ? working_->run() : RunFolder::Create(options_.folder));
  std::vector<TableDescription> tables;
  for (const Replacement& each : replacements) tables.push_back(each.description);
  LARDER_ASSIGN_OR_RETURN(auto working, WorkingTables::Open(std::move(run), std::move(tables), ""));
  for (size_t i = 0; i < size(); ++i)
    LARDER_RETURN_IF_ERROR(
        CopyRecords(replacements[i], options_.interrupted, *working->written(i)));
  return working;
}

void TrainableTables::Install(std::shared_ptr<WorkingTables> working,
                              absl::Span<const Replacement> replacements) {
  DropCache();
  working_ = std::move(working);
  checkpoint_.clear();
  for (size_t i = 0; i < size(); ++i) {
    tables_[i] = replacements[i].description;
    restarts_[i].reset();
  }
}

void TrainableTables::DropCache() {
  // As tables leave a cache whose size is a percentage, it shrinks and writes changed rows back.
  if (working_ != nullptr) working_->IgnoreWrites();
  cache_.reset();
}

absl::StatusOr<int64_t> RemoveCheckpoints(const std::string& folder,
                                          absl::Span<const std::vector<std::string_view>> keep) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> present, ListCheckpoints(folder));
  std::vector<std::string> unwanted = present;
  for (const std::vector<std::string_view>& group : keep) {
    bool found = false;
    for (const std::string_view bytes : group) {
      LARDER_ASSIGN_OR_RETURN(const std::vector<SavedTable> shards, DecodeSavedTable(bytes));
      for (const SavedTable& saved : shards) {
        found |= std::ranges::count(present, saved.checkpoint.name) > 0;
        std::erase(unwanted, saved.checkpoint.name);
      }
    }
    if (!found) {
      return absl::NotFoundError(
          absl::StrCat(folder, " has no checkpoint of one of the states that are to be kept"));
    }
  }
  for (const std::string& name : unwanted) LARDER_RETURN_IF_ERROR(RemoveCheckpoint(folder, name));
  return std::ssize(unwanted);
}

}  // namespace larder::ps
