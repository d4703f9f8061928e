// Decides where each of a model's tables gets its rows: from the model's own files, or from a
// generation in a store. Scoring and training both bind their tables this way.

#ifndef LARDER_FLOW_MODEL_TABLES_TABLE_BINDING_H_
#define LARDER_FLOW_MODEL_TABLES_TABLE_BINDING_H_

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/config/config.h"
#include "flow/model/engine.h"
#include "flow/model/options.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/tables/ownership.h"
#include "flow/model/tables/row_origin.h"
#include "flow/program/program.pb.h"

namespace larder {

// Returns the config that `options` give or name, or else the config that FindModelConfig finds.
absl::StatusOr<ModelConfig> ConfigFor(const File& model, const LoadOptions& options);

// Use it in this order: call Create and ShapePlaceholders, compile the model, and then call Bind.
// Not thread-safe. The engine must outlive this object.
class TableBinding {
 public:
  // Reads the config, and chooses the generations of any placeholders. Fails as Runtime::Load says.
  // `ownership` is that of the model before its quantised tables were packed. For `preferred`, see
  // RowOrigin.
  static absl::StatusOr<std::unique_ptr<TableBinding>> Create(
      const Engine& engine, const graph::OnnxModel& model, Ownership ownership,
      const LoadOptions& options, std::vector<ps::GenerationId> preferred = {});

  const Engine& engine() const { return engine_; }
  const ModelConfig& config() const { return config_; }

  // Replaces each stand-in in `model` by a weight that has the stored table's shape and no values.
  void ShapePlaceholders(graph::OnnxModel& model) const;

  // The names of the placeholders for keyed tables, whose row count changes from generation to
  // generation. Call it before Bind.
  std::vector<std::string> KeyedTables() const;

  // Opens the rows of each of the program's tables, in the program's order. Call it only once.
  // Fails as Runtime::Load says.
  absl::StatusOr<std::vector<BoundTable>> Bind(const program::Program& program);

  // The names of the weights that are looked up by rows, and whose rows come from the model's files
  // although the model has a store. Call it after Bind.
  const std::set<std::string>& unstored_tables() const { return unstored_; }

  // FailedPrecondition if `name` is among those, and the generation's table of that name has other
  // rows than the file. The model would ignore the updates that made them differ.
  absl::Status CheckFileIsCurrent(const std::string& name, ps::RowStore& stored) const;

  std::vector<RowOrigin>& origins() { return origins_; }
  Ownership& ownership() { return ownership_; }

 private:
  TableBinding(const Engine& engine, const graph::OnnxModel& model, Ownership ownership,
               const LoadOptions& options, ModelConfig config);

  absl::Status CheckConfiguredNames() const;
  absl::Status CheckConfiguredTables(const program::Program& program) const;
  // Assigns the table to the origin for its store and namespace. Does nothing for a table that has
  // no store. A table that is not `required` comes from the files if its generation lacks it.
  absl::Status AssignOrigin(const TableConfig& table, bool required = true);
  absl::Status ChooseGenerations();
  absl::Status OpenStoredTables();
  // Assigns each table that can have a store, and then chooses the generations.
  absl::Status FindStoredTables(const program::Program& program);
  TableConfig ConfigOf(const std::string& table) const;

  const Engine& engine_;
  const ModelConfig config_;
  const bool has_placeholders_;
  StorePlace place_;                   // The default for all of the model's tables.
  std::vector<std::string> supplied_;  // Weights that the caller replaced.
  std::vector<ps::GenerationId> preferred_;
  const graph::OnnxModel weights_;  // Without the graph.
  Ownership ownership_;
  std::vector<RowOrigin> origins_;
  std::vector<BoundTable> stored_;
  std::set<std::string> unstored_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_TABLE_BINDING_H_
