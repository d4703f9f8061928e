// A model with its tables, the program for its usual inputs, and variants for others.

#ifndef LARDER_FLOW_MODEL_LOADED_MODEL_H_
#define LARDER_FLOW_MODEL_LOADED_MODEL_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/compile/input_forms.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/model/runnable.h"
#include "flow/model/runtime.h"

namespace larder {

class LoadedModel final : public Model {
 public:
  // Compiles the model, or finds its program in the compile cache, and runs its init section.
  static absl::StatusOr<std::shared_ptr<const LoadedModel>> Create(
      std::shared_ptr<const Engine> engine, graph::OnnxModel model, const LoadOptions& options,
      LoadReport& report);

  // What tells apart the models that one source gives, for the function cache's key.
  static std::string KeyOfOptions(const LoadOptions& options);

  // Whether the paths that it was loaded from still lead to the same, unchanged files, and a
  // fresh load would have its config and generations. A model that follows updates moves to those.
  bool IsCurrent(const LoadOptions& options) const;

  const Signature& signature() const override { return signature_; }
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const RunOptions& options) const override;
  void Prefetch(absl::Span<const Tensor> inputs) const override;
  absl::StatusOr<std::shared_ptr<const Model>> WithInputs(
      const std::map<std::string, int>& ranks) const override;
  absl::StatusOr<bool> Refresh() const override;
  std::vector<GenerationReport> Generations() const override;
  std::vector<TableReport> Tables() const override;
  std::vector<DeviceReport> Devices() const override;
  std::string RowDependence() const override { return row_dependence_; }
  std::vector<std::string> FallbackOperators() const override {
    return usual_->FallbackOperators();
  }
  std::string DescribeProgram() const override;

 private:
  // What a model shares with those that WithInputs makes of it.
  struct Shared;

  static std::shared_ptr<const LoadedModel> Assemble(std::shared_ptr<Shared> shared,
                                                     InputForm declared,
                                                     const InputForm& usual_form,
                                                     std::shared_ptr<const Runnable> usual);

  // Null if the usual program is the one to take the inputs, or to refuse them.
  absl::StatusOr<std::shared_ptr<const Runnable>> VariantFor(absl::Span<const Tensor> inputs) const;
  absl::StatusOr<std::shared_ptr<const Runnable>> GetIfRowsStayIndependent(
      const InputForm& form, const program::Program& program,
      absl::Span<const Tensor> inputs) const;
  absl::StatusOr<std::vector<Tensor>> RunBatch(const Runnable& runnable,
                                               absl::Span<const Tensor> inputs,
                                               const RunOptions& options) const;

  std::shared_ptr<Shared> shared_;  // Outlives `usual_`.
  std::shared_ptr<const Runnable> usual_;
  InputForm usual_form_;
  std::string usual_key_;
  InputForm declared_;
  Signature signature_;
  std::string row_dependence_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_LOADED_MODEL_H_
