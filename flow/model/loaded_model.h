// The implementation of Model for an ONNX file. It holds the model's tables and the program for the
// usual form of its inputs (see input_forms.h), and compiles variants for other input shapes on
// demand.

#ifndef LARDER_FLOW_MODEL_LOADED_MODEL_H_
#define LARDER_FLOW_MODEL_LOADED_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/compile/input_forms.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/model/ranking.h"
#include "flow/model/runnable.h"
#include "flow/model/runtime.h"

namespace larder {

class LoadedModel final : public Model {
 public:
  // Compiles the model, or finds its program in the compile cache, and runs its init section.
  static absl::StatusOr<std::shared_ptr<const LoadedModel>> Create(
      std::shared_ptr<const Engine> engine, graph::OnnxModel model, const LoadOptions& options,
      LoadReport& report);

  // Returns the options that affect the loaded model, as text for the function cache's key.
  static std::string KeyOfOptions(const LoadOptions& options);

  // Whether the model's paths still lead to the same, unchanged files, and a fresh load would have
  // the same config and generations. A model that follows updates is first moved to the generations
  // that a fresh load would choose.
  bool IsCurrent(const LoadOptions& options) const;

  const Signature& signature() const override { return signature_; }
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const RunOptions& options) const override;
  void Prefetch(absl::Span<const Tensor> inputs) const override;
  absl::Status VisitIds(absl::Span<const Tensor> inputs, IdVisitor visit,
                        const RunOptions& options) const override;
  absl::StatusOr<std::shared_ptr<const Model>> WithInputs(
      const std::map<std::string, int>& ranks) const override;
  absl::StatusOr<bool> Refresh() const override;
  HotIds CollectHotIds() const override;
  int64_t Warm(const HotIds& ids) const override;
  void WaitUntilWarm() const override;
  std::vector<GenerationReport> Generations() const override;
  std::vector<TableReport> Tables() const override;
  std::vector<DeviceReport> Devices() const override;
  std::vector<UnbudgetedWeight> UnbudgetedWeights() const override;
  std::string RowDependence() const override { return row_dependence_; }
  std::vector<std::string> FallbackOperators() const override {
    return usual_->FallbackOperators();
  }
  std::string DescribeProgram() const override;

 private:
  // The state that a model shares with the models that its WithInputs returns.
  struct Shared;
  using Scorer = absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>()>;

  // What one call passes down to the program that runs it.
  struct Call {
    program::RunControl control;
    std::vector<int64_t>* generations = nullptr;  // As in RunOptions.
    // Whether the tables already hold their generations for this call.
    bool has_begun = false;
  };

  static std::shared_ptr<const LoadedModel> Assemble(std::shared_ptr<Shared> shared,
                                                     InputForm declared,
                                                     const InputForm& usual_form,
                                                     std::shared_ptr<const Runnable> usual);

  // Returns the variant for the shapes of `inputs`, or null if the usual program should run or
  // refuse them.
  absl::StatusOr<std::shared_ptr<const Runnable>> VariantFor(absl::Span<const Tensor> inputs) const;
  absl::StatusOr<std::shared_ptr<const Runnable>> GetIfRowsStayIndependent(
      const InputForm& form, const program::Program& program,
      absl::Span<const Tensor> inputs) const;
  absl::StatusOr<std::vector<Tensor>> RunFittingProgram(absl::Span<const Tensor> inputs,
                                                        const Call& call) const;
  absl::StatusOr<std::vector<Tensor>> RunBatch(Scorer score, const Call& call) const;

  std::shared_ptr<Shared> shared_;  // Outlives `usual_`.
  std::shared_ptr<const Runnable> usual_;
  InputForm usual_form_;
  std::string usual_key_;
  InputForm declared_;
  Signature signature_;
  std::string row_dependence_;
  std::unique_ptr<RankingPrograms> ranking_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_LOADED_MODEL_H_
