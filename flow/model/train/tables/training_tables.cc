#include "flow/model/train/tables/training_tables.h"

#include <functional>
#include <utility>

#include "base/concurrency/try_each.h"
#include "base/status.h"
#include "flow/model/train/tables/stuck_at_zero.h"
#include "ps/store/rocksdb/rocksdb_tables.h"

namespace larder::train {
namespace {

// A keyed table that is stuck at zero stops the run after this many steps, if it has this many
// trained rows to show it. The publisher refuses the rest.
constexpr int64_t kStepsToLearn = 100;
constexpr int64_t kRowsToJudge = 64;

}  // namespace

TrainingTables::TrainingTables(const Engine& engine, const ps::Optimizer& optimizer)
    : engine_(engine), optimizer_(optimizer), served_(engine) {}

TrainingTables::~TrainingTables() { MakeCurrent().IgnoreError(); }

absl::StatusOr<std::unique_ptr<TrainingTables>> TrainingTables::Open(
    const Engine& engine, std::vector<BaseTable> bases, const ps::Optimizer& optimizer,
    const std::string& folder, const std::string& fingerprint) {
  std::unique_ptr<TrainingTables> tables(new TrainingTables(engine, optimizer));
  LARDER_RETURN_IF_ERROR(tables->MakeCurrent());
  for (BaseTable& base : bases) {
    const std::string name = base.name;
    tables->entries_[name].base = std::move(base);
  }
  // The tables are ordered by name, so that a checkpoint does not depend on the order that the
  // compiler chose.
  ps::RocksDbTablesOptions overlay{.fingerprint = fingerprint,
                                   .direct_io = engine.options().direct_io};
  std::vector<ps::UnknownIds> rules;
  for (auto& [name, entry] : tables->entries_) {
    const BaseTable& base = entry.base;
    if (!base.trains) continue;
    entry.index = overlay.tables.size();
    ps::TableSchema schema = base.rows->schema();
    schema.name = name;
    schema.state_width = optimizer.StateWidth(schema.width);
    overlay.tables.push_back({std::move(schema), base.rows});
    rules.push_back(base.bound.unknown_ids());
    tables->trained_entries_.push_back(&entry);
  }
  std::map<Entry*, size_t> vocabulary_tables;
  for (Entry* const entry : tables->trained_entries_) {
    for (ps::TableSchema& schema : Vocabulary::TablesFor(entry->base)) {
      vocabulary_tables.emplace(entry, overlay.tables.size());
      overlay.tables.push_back({std::move(schema)});
    }
  }
  LARDER_ASSIGN_OR_RETURN(tables->overlay_, Overlay::Open(folder, overlay));
  LARDER_ASSIGN_OR_RETURN(tables->trained_,
                          ps::Embeddings::OpenToWrite(engine.rows(), tables->overlay_, rules));
  tables->lookups_.resize(rules.size());
  for (const auto& [entry, first] : vocabulary_tables) {
    entry->vocabulary = std::make_unique<Vocabulary>(entry->base, *tables->overlay_,
                                                     *tables->trained_, entry->index, first);
    entry->vocabulary->Resume();
  }
  for (const auto& [name, entry] : tables->entries_) {
    ServedTable& served = tables->served_.Declare(name, entry.base.bound);
    if (entry.base.trains) served.table = &tables->trained_->table(entry.index).table();
  }
  LARDER_RETURN_IF_ERROR(tables->served_.AddToCaches());  // Adds the frozen tables.
  return tables;
}

absl::Status TrainingTables::PrepareUpdate(Entry& entry, const graph::TrainingPorts& ports,
                                           absl::Span<const std::vector<Tensor>> parts) {
  std::vector<UpdatedRows>& lookups = lookups_[entry.index];
  size_t count = 0;
  for (const std::vector<Tensor>& outputs : parts) {
    for (const graph::TrainingPorts::Rows& port : ports.rows()) {
      if (port.table() != entry.base.name) continue;
      if (count == lookups.size()) lookups.emplace_back();
      lookups[count++].Read(entry.base.bound, port, outputs);
    }
  }
  lookups.resize(count);
  return entry.vocabulary == nullptr ? absl::OkStatus()
                                     : entry.vocabulary->Plan(absl::MakeSpan(lookups));
}

absl::Status TrainingTables::CheckTablesLearn() {
  for (size_t i = 0; i < trained_->size(); ++i) {
    const ps::EmbeddingTable& table = trained_->table(i);
    if (!table.schema().keyed || table.steps() != kStepsToLearn) continue;
    LARDER_RETURN_IF_ERROR(table.table().WriteBack());
    LARDER_RETURN_IF_ERROR(CheckNotStuckAtZero(*overlay_->changes(i), kRowsToJudge));
  }
  return absl::OkStatus();
}

absl::Status TrainingTables::Update(const graph::TrainingPorts& ports,
                                    absl::Span<const std::vector<Tensor>> parts,
                                    const ps::GradientScale& scale) {
  // The gradients came from rows that the last step should have replaced, so this step is refused
  // even if that can be made up for now.
  if (absl::Status failure = commit_failure_; !failure.ok()) {
    LARDER_RETURN_IF_ERROR(FinishStep());
    return failure;
  }
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  LARDER_RETURN_IF_ERROR(CheckTablesLearn());
  LARDER_RETURN_IF_ERROR(TryEach(&engine_.pool(), trained_entries_.size(), [&](size_t i) {
    return PrepareUpdate(*trained_entries_[i], ports, parts);
  }));
  std::vector<ps::TableGradients> gradients;
  for (const Entry* const entry : trained_entries_) {
    for (const UpdatedRows& lookup : lookups_[entry->index]) {
      gradients.push_back({.table = entry->index,
                           .ids = lookup.ids,
                           .padding_id = entry->base.padding_row,
                           .values = lookup.values,
                           .stride = lookup.stride,
                           .sources = lookup.sources,
                           .factors = lookup.factors});
    }
  }
  LARDER_RETURN_IF_ERROR(trained_->ApplyGradients(gradients, optimizer_, scale));
  for (const Entry* const entry : trained_entries_) {
    if (entry->vocabulary != nullptr && !lookups_[entry->index].empty())
      uncommitted_.push_back(entry->vocabulary.get());
  }
  FinishStep().IgnoreError();  // The step has been taken, so the next call reports a failure.
  return absl::OkStatus();
}

absl::Status TrainingTables::FinishStep() {
  commit_failure_ = TryEach(&engine_.pool(), uncommitted_.size(), [&](size_t i) {
    LARDER_RETURN_IF_ERROR(MakeCurrent());
    return uncommitted_[i]->Commit();
  });
  if (commit_failure_.ok()) uncommitted_.clear();
  return commit_failure_;
}

absl::Status TrainingTables::Checkpoint(std::string_view blob) {
  LARDER_RETURN_IF_ERROR(FinishStep());
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->Checkpoint(blob);
}

absl::StatusOr<std::string> TrainingTables::Restore() {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  LARDER_ASSIGN_OR_RETURN(std::string blob, trained_->Restore());
  uncommitted_.clear();
  commit_failure_ = absl::OkStatus();
  for (const Entry* const entry : trained_entries_) {
    if (entry->vocabulary != nullptr) entry->vocabulary->Resume();
  }
  return blob;
}

absl::Status TrainingTables::WriteBack() {
  LARDER_RETURN_IF_ERROR(FinishStep());
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  for (size_t i = 0; i < served_.size(); ++i) LARDER_RETURN_IF_ERROR(served_[i].table->WriteBack());
  return absl::OkStatus();
}

std::map<std::string, WeightStream> TrainingTables::Streams() const {
  std::map<std::string, WeightStream> streams;
  for (const auto& [name, entry] : entries_) {
    const BaseTable& base = entry.base;
    if (base.bound.config.IsPlaceholder()) continue;
    const std::shared_ptr<ps::RowStore>& rows =
        base.trains ? overlay_->tables()[entry.index] : base.rows;
    RecordScan scan = std::bind_front(&ps::RowStore::Scan, rows);
    if (base.trains && trained_->table(entry.index).can_scan_in_place())
      scan = std::bind_front(&ps::EmbeddingTable::ScanInPlace, &trained_->table(entry.index));
    streams[name] = StreamOfRows(rows->schema(), std::move(scan), base.type_in_file);
  }
  return streams;
}

std::map<std::string, TrainedRows> TrainingTables::Changes() const {
  std::map<std::string, TrainedRows> changes;
  for (const Entry* const entry : trained_entries_) {
    const bool has_expired = entry->vocabulary != nullptr && entry->vocabulary->base_has_expired();
    changes[entry->base.name] = {overlay_->changes(entry->index),
                                 has_expired ? overlay_->tables()[entry->index] : nullptr};
  }
  return changes;
}

}  // namespace larder::train
