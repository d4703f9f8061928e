// Where each of a model's tables comes from: its own files, or a generation in a store.

#ifndef LARDER_FLOW_MODEL_TABLES_TABLE_BINDING_H_
#define LARDER_FLOW_MODEL_TABLES_TABLE_BINDING_H_

#include <memory>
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

// The config that `options` give or name, or else what FindModelConfig finds.
absl::StatusOr<ModelConfig> ConfigFor(const File& model, const LoadOptions& options);

// Create, ShapePlaceholders, compile, Bind. Not thread-safe. The engine outlives it.
class TableBinding {
 public:
  // Reads the config, and chooses the generations of any placeholders. Fails as Runtime::Load says.
  // For `preferred`, see RowOrigin.
  static absl::StatusOr<std::unique_ptr<TableBinding>> Create(
      const Engine& engine, const graph::OnnxModel& model, const LoadOptions& options,
      std::vector<ps::GenerationId> preferred = {});

  const ModelConfig& config() const { return config_; }

  // Takes the stand-ins' values away, and gives them their stored tables' sizes.
  void ShapePlaceholders(graph::OnnxModel& model) const;

  // The placeholders whose number of rows changes from generation to generation.
  std::vector<std::string> KeyedTables() const;

  // Once, for the program's tables and in their order. Fails as Runtime::Load says.
  absl::StatusOr<std::vector<BoundTable>> Bind(const program::Program& program);

  std::vector<RowOrigin>& origins() { return origins_; }
  Ownership& ownership() { return ownership_; }

 private:
  TableBinding(const Engine& engine, const graph::OnnxModel& model, const LoadOptions& options,
               ModelConfig config);

  absl::Status CheckConfiguredNames() const;
  absl::Status CheckConfiguredTables(const program::Program& program) const;
  // Sends the table to its store, unless it has none.
  absl::Status AssignOrigin(const TableConfig& table);
  absl::Status ChooseGenerations();
  absl::Status OpenStoredTables();

  const Engine& engine_;
  const ModelConfig config_;
  const bool has_placeholders_;
  StorePlace place_;                   // For the whole model.
  std::vector<std::string> supplied_;  // By the caller.
  std::vector<ps::GenerationId> preferred_;
  Ownership ownership_;
  std::vector<RowOrigin> origins_;
  std::vector<BoundTable> stored_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_TABLE_BINDING_H_
