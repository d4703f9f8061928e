#include "flow/model/train/training_tables.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "flow/model/cached_rows.h"
#include "ps/store/rocksdb/rocksdb_tables.h"

namespace larder::train {

TrainingTables::TrainingTables(const Engine& engine, const ps::Optimizer& optimizer)
    : engine_(engine), optimizer_(optimizer) {}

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
  // By name, so that a checkpoint does not depend on the order that the compiler chose.
  ps::RocksDbTablesOptions overlay{.fingerprint = fingerprint,
                                   .direct_io = engine.options().direct_io};
  std::vector<ps::TableOptions> frozen;
  for (auto& [name, entry] : tables->entries_) {
    const BaseTable& base = entry.base;
    entry.index = base.trains ? overlay.tables.size() : frozen.size();
    if (!base.trains) {
      frozen.push_back({.store = base.rows, .pin_resident = base.read_whole});
      continue;
    }
    ps::TableSchema schema = base.rows->schema();
    schema.name = name;
    schema.state_width = optimizer.StateWidth(schema.width);
    overlay.tables.push_back({std::move(schema), base.rows});
  }
  LARDER_ASSIGN_OR_RETURN(tables->overlay_, ps::OpenRocksDbTables(folder, overlay));
  LARDER_ASSIGN_OR_RETURN(tables->trained_,
                          ps::Embeddings::OpenToWrite(engine.rows(), tables->overlay_));
  LARDER_ASSIGN_OR_RETURN(tables->frozen_, engine.rows().AddTables(std::move(frozen)));
  for (auto& [name, entry] : tables->entries_) {
    entry.served.table = entry.base.trains ? &tables->trained_->table(entry.index).table()
                                           : tables->frozen_[entry.index].get();
  }
  return tables;
}

program::RowSource& TrainingTables::SourceFor(const program::Program& program) {
  std::vector<ServedTable*> tables;
  for (const program::Table& table : program.tables())
    tables.push_back(&entries_.at(table.name()).served);
  return *sources_.emplace_back(RowSourceOver(engine_.rows(), tables));
}

absl::Status TrainingTables::Update(const graph::TrainingPorts& ports,
                                    absl::Span<const Tensor> outputs) {
  std::vector<std::vector<int64_t>> ids;
  std::vector<ps::TableGradients> gradients;
  for (const graph::TrainingPorts::Rows& rows : ports.rows()) {
    const Entry& entry = entries_.at(rows.table());
    const int64_t count = entry.served.table->schema().rows;
    const int64_t padding = entry.base.padding_row.value_or(kNoRow);
    const absl::Span<const int64_t> given = outputs[rows.ids()].values<int64_t>();
    for (int64_t& id : ids.emplace_back(given.begin(), given.end())) {
      if (id < 0 && id != kNoRow) id += count;
      if (id == padding) id = kNoRow;
    }
    const absl::Span<const float> values = outputs[rows.values()].values<float>();
    ps::TableGradients& added = gradients.emplace_back(entry.index, ids.back(), kNoRow);
    added.values = values.subspan(std::min<size_t>(rows.offset(), values.size()));
    added.stride = rows.stride();
    if (rows.has_sources()) added.sources = outputs[rows.sources()].values<int64_t>();
    if (rows.has_factors()) added.factors = outputs[rows.factors()].values<float>();
  }
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->ApplyGradients(gradients, optimizer_);
}

absl::Status TrainingTables::Checkpoint(std::string_view blob) {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->Checkpoint(blob);
}

absl::StatusOr<std::string> TrainingTables::Restore() {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->Restore();
}

absl::StatusOr<std::map<std::string, WeightStream>> TrainingTables::Streams() {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  std::map<std::string, WeightStream> streams;
  for (const auto& [name, entry] : entries_) {
    const BaseTable& base = entry.base;
    if (base.trains) LARDER_RETURN_IF_ERROR(entry.served.table->WriteBack());
    streams[name] =
        StreamOfRows(engine_.host(), base.trains ? overlay_->tables()[entry.index] : base.rows,
                     base.stored_type);
  }
  return streams;
}

bool TrainingTables::AnyIsCached() const {
  return !std::ranges::all_of(
      entries_, [](const auto& named) { return named.second.served.table->resident(); });
}

std::vector<TableReport> TrainingTables::Reports() const {
  std::vector<TableReport> reports;
  for (const auto& [name, entry] : entries_) {
    reports.push_back(entry.served.Report(engine_.properties().name));
    reports.back().name = name;
  }
  return reports;
}

}  // namespace larder::train
