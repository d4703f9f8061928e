// A model's embedding tables, behind the runtime's row cache.

#ifndef LARDER_FLOW_MODEL_TABLES_H_
#define LARDER_FLOW_MODEL_TABLES_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/program/program.pb.h"
#include "flow/program/row_source.h"
#include "ps/store/generation.h"
#include "ps/table.h"

namespace larder {

// Thread-safe. The engine outlives it.
class ModelTables final : public program::RowSource {
 public:
  // Binds each of the program's tables to its rows. Fails as OpenTableStores does.
  static absl::StatusOr<std::unique_ptr<ModelTables>> Open(const Engine& engine,
                                                           const program::Program& program,
                                                           const graph::OnnxModel& model,
                                                           const LoadOptions& options);

  absl::StatusOr<std::unique_ptr<program::RowHolder>> NewHolder() override;
  void Prefetch(absl::Span<const program::RowRequest> requests) override;

  std::vector<TableReport> Reports() const;

  // Whether the generation that the rows come from has since been dropped. Asks the store.
  bool IsDropped() const;

 private:
  class Holder;

  ModelTables(const Engine& engine, std::vector<std::unique_ptr<ps::Table>> tables,
              std::optional<ps::Generation> generation);

  void Translate(absl::Span<const program::RowRequest> requests,
                 std::vector<ps::Lookup>& lookups) const;

  const Engine& engine_;
  std::vector<std::unique_ptr<ps::Table>> tables_;
  std::optional<ps::Generation> generation_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_H_
