#include "flow/model/train/tables/training_tables.h"

#include <algorithm>
#include <utility>

#include "base/numbers/indices.h"
#include "base/status.h"
#include "ps/store/rocksdb/rocksdb_tables.h"

namespace larder::train {
namespace {

// The ids of one lookup whose rows a step updates. ps::TableGradients describes the fields.
struct UpdatedRows {
  std::vector<int64_t> ids;
  std::vector<int64_t> sources;
  std::vector<float> factors;
};

UpdatedRows UpdatedRowsOf(const BoundTable& table, const graph::TrainingPorts::Rows& rows,
                          absl::Span<const Tensor> outputs) {
  const ps::TableSchema& schema = table.rows->schema();
  const bool wraps = table.id_rules().wraps;
  // A dense table cannot grow, but its substitute row takes the gradients of the ids outside the
  // table.
  const bool takes_any_id =
      schema.keyed || table.unknown_ids().action == ps::UnknownIds::Action::kRow;
  const absl::Span<const int64_t> ids = outputs[rows.ids()].values<int64_t>();
  const int64_t* const sources =
      rows.has_sources() ? outputs[rows.sources()].values<int64_t>().data() : nullptr;
  const float* const factors =
      rows.has_factors() ? outputs[rows.factors()].values<float>().data() : nullptr;
  UpdatedRows kept;
  kept.ids.reserve(ids.size());
  kept.sources.reserve(ids.size());
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    int64_t id = ids[i];
    if (wraps) WrapIndex(id, schema.rows);
    const int64_t source = sources == nullptr ? i : sources[i];
    if (source < 0 || (!takes_any_id && !schema.Admits(id))) continue;
    kept.ids.push_back(id);
    kept.sources.push_back(source);
    if (factors != nullptr) kept.factors.push_back(factors[i]);
  }
  return kept;
}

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
  }
  LARDER_ASSIGN_OR_RETURN(tables->overlay_, Overlay::Open(folder, overlay));
  LARDER_ASSIGN_OR_RETURN(tables->trained_,
                          ps::Embeddings::OpenToWrite(engine.rows(), tables->overlay_, rules));
  for (const auto& [name, entry] : tables->entries_) {
    ServedTable& served = tables->served_.Declare(name, entry.base.bound);
    if (entry.base.trains) served.table = &tables->trained_->table(entry.index).table();
  }
  LARDER_RETURN_IF_ERROR(tables->served_.AddToCaches());  // Adds the frozen tables.
  return tables;
}

absl::Status TrainingTables::Update(const graph::TrainingPorts& ports,
                                    absl::Span<const std::vector<Tensor>> parts,
                                    const ps::GradientScale& scale) {
  std::vector<UpdatedRows> updated;
  updated.reserve(parts.size() * ports.rows_size());
  std::vector<ps::TableGradients> gradients;
  for (const std::vector<Tensor>& outputs : parts) {
    for (const graph::TrainingPorts::Rows& rows : ports.rows()) {
      const Entry& entry = entries_.at(rows.table());
      const UpdatedRows& kept =
          updated.emplace_back(UpdatedRowsOf(entry.base.bound, rows, outputs));
      const absl::Span<const float> values = outputs[rows.values()].values<float>();
      gradients.push_back({.table = entry.index,
                           .ids = kept.ids,
                           .padding_id = entry.base.padding_row,
                           .values = values.subspan(std::min<size_t>(rows.offset(), values.size())),
                           .stride = rows.stride(),
                           .sources = kept.sources,
                           .factors = kept.factors});
    }
  }
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->ApplyGradients(gradients, optimizer_, scale);
}

absl::Status TrainingTables::Checkpoint(std::string_view blob) {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->Checkpoint(blob);
}

absl::StatusOr<std::string> TrainingTables::Restore() {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  return trained_->Restore();
}

absl::Status TrainingTables::WriteBack() {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  for (size_t i = 0; i < served_.size(); ++i) LARDER_RETURN_IF_ERROR(served_[i].table->WriteBack());
  return absl::OkStatus();
}

std::map<std::string, WeightStream> TrainingTables::Streams() const {
  std::map<std::string, WeightStream> streams;
  for (const auto& [name, entry] : entries_) {
    const BaseTable& base = entry.base;
    if (base.bound.config.IsPlaceholder()) continue;
    streams[name] =
        StreamOfRows(base.trains ? overlay_->tables()[entry.index] : base.rows, base.type_in_file);
  }
  return streams;
}

std::map<std::string, std::shared_ptr<ps::RowStore>> TrainingTables::Changes() const {
  std::map<std::string, std::shared_ptr<ps::RowStore>> changes;
  for (const auto& [name, entry] : entries_) {
    if (entry.base.trains) changes[name] = overlay_->changes(entry.index);
  }
  return changes;
}

}  // namespace larder::train
