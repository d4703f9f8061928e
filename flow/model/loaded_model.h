// A program, or a plan of several, with its weights and tables bound.

#ifndef LARDER_FLOW_MODEL_LOADED_MODEL_H_
#define LARDER_FLOW_MODEL_LOADED_MODEL_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/fallback/plan_runner.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/cached_compile.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/tables.h"
#include "flow/program/executable.h"

namespace larder {

class LoadedModel final : public Model {
 public:
  // Compiles the model, or finds its program in the compile cache, and runs its init section.
  static absl::StatusOr<std::shared_ptr<const LoadedModel>> Create(
      std::shared_ptr<const Engine> engine, graph::OnnxModel model, const LoadOptions& options,
      LoadReport& report);

  // What tells apart the models that one source gives, for the function cache's key.
  static std::string VariantOf(const LoadOptions& options);

  // Whether the paths that it was loaded from still lead to the same, unchanged files, and a
  // fresh load would have its config and generations. A model that follows updates moves to those.
  bool IsCurrent(const LoadOptions& options) const;

  const Signature& signature() const override { return signature_; }
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const RunOptions& options) const override;
  void Prefetch(absl::Span<const Tensor> inputs) const override;
  absl::StatusOr<bool> Refresh() const override { return tables_->Refresh(); }
  std::vector<GenerationReport> Generations() const override { return tables_->Generations(); }
  std::vector<TableReport> Tables() const override { return tables_->Reports(); }
  std::vector<DeviceReport> Devices() const override { return engine_->Devices(); }
  std::string RowDependence() const override;
  std::vector<std::string> FallbackOperators() const override;
  std::string DescribeProgram() const override;

 private:
  absl::Status Start(Compiled compiled, const graph::OnnxModel& model, bool optimize);

  // Each needs those before it.
  std::shared_ptr<const Engine> engine_;
  std::unique_ptr<ModelTables> tables_;
  // One of these.
  std::unique_ptr<program::Executable> executable_;
  std::unique_ptr<fallback::PlanRunner> plan_;

  Signature signature_;
  std::vector<std::shared_ptr<const File>> files_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_LOADED_MODEL_H_
