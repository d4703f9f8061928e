#include "flow/model/loaded_model.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/onnx/excerpt.h"
#include "flow/model/budget_warnings.h"
#include "flow/model/table_binding.h"
#include "flow/model/weights.h"
#include "flow/program/describe.h"
#include "flow/program/program_signature.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::Create(
    std::shared_ptr<const Engine> engine, graph::OnnxModel model, const LoadOptions& options,
    LoadReport& report) {
  LARDER_RETURN_IF_ERROR(ReplaceWeights(options.weights, model));
  LARDER_ASSIGN_OR_RETURN(auto binding, TableBinding::Create(*engine, model, options));
  binding->ShapePlaceholders(model);
  LARDER_ASSIGN_OR_RETURN(Compiled compiled,
                          CachedCompile(*engine, model, options, report, binding->KeyedTables()));

  auto loaded = std::make_shared<LoadedModel>();
  loaded->engine_ = std::move(engine);
  LARDER_ASSIGN_OR_RETURN(loaded->tables_,
                          ModelTables::Open(*loaded->engine_, compiled.program, std::move(binding),
                                            options.follow_updates));
  WarnOfMemoryBeyondBudget(*loaded->engine_, compiled.program, model);
  const std::set<std::string> keys = loaded->tables_->InputsOfKeys(compiled.program);
  LARDER_RETURN_IF_ERROR(loaded->Start(std::move(compiled), model, options.optimize));
  for (TensorSpec& input : loaded->signature_.inputs)
    input.holds_keys = input.type == DType::kInt64 && keys.contains(input.name);
  // Otherwise the weights could be a mix of two versions.
  for (const auto& file : model.files) LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
  loaded->files_ = std::move(model.files);
  return loaded;
}

absl::Status LoadedModel::Start(Compiled compiled, const graph::OnnxModel& model, bool optimize) {
  const auto read_weight = [&](std::string_view name, const TensorView& into) -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(const graph::Weight* weight,
                            FindWeight(model, name, into.type, into.shape()));
    return weight->Read(into.data);
  };
  const Engine& shared = *engine_;
  const program::Machine machine = shared.MachineWith(tables_->sources());
  const auto make_executable = [&](program::Program program) {
    return program::Executable::Create(std::move(program), machine, read_weight);
  };
  if (!compiled.plan.has_value()) {
    LARDER_ASSIGN_OR_RETURN(executable_, make_executable(std::move(compiled.program)));
    signature_ = program::SignatureOf(executable_->program());
    return absl::OkStatus();
  }
  const auto make_session =
      [&](std::string_view subgraph) -> absl::StatusOr<std::unique_ptr<fallback::Session>> {
    LARDER_ASSIGN_OR_RETURN(const fallback::OnnxRuntime runtime, shared.Fallback());
    LARDER_ASSIGN_OR_RETURN(const std::string complete, graph::FillInWeights(subgraph, model));
    return runtime.NewSession(complete, {.threads = shared.pool().size(), .optimize = optimize});
  };
  LARDER_ASSIGN_OR_RETURN(
      plan_, fallback::PlanRunner::Create(*compiled.plan, {make_executable, make_session}));
  signature_ = plan_->SignatureGiven(model.declared_outputs);
  return absl::OkStatus();
}

std::string LoadedModel::VariantOf(const LoadOptions& options) {
  return absl::StrCat(
      ShapingOptionsOf(options), " ", options.generation, " ", options.follow_updates, " ",
      options.store_namespace, "\n",
      options.config.has_value() ? FormatModelConfig(*options.config) : options.config_path);
}

bool LoadedModel::IsCurrent(const LoadOptions& options) const {
  if (!std::ranges::all_of(files_, &File::IsCurrent)) return false;
  const absl::StatusOr<ModelConfig> config = ConfigFor(*files_.front(), options);
  return config.ok() && *config == tables_->config() && tables_->CatchUp();
}

absl::StatusOr<std::vector<Tensor>> LoadedModel::Run(absl::Span<const Tensor> inputs,
                                                     const RunOptions& options) const {
  LARDER_ASSIGN_OR_RETURN(const auto batch, tables_->BeginBatch(options.generations));
  auto outputs = plan_ == nullptr ? executable_->Run(inputs, options.first_row)
                                  : plan_->Run(inputs, options.first_row);
  engine_->WarnOfOverflow();
  return outputs;
}

void LoadedModel::Prefetch(absl::Span<const Tensor> inputs) const {
  if (!tables_->AnyIsCached()) return;
  const auto batch = tables_->BeginBatch(nullptr);
  if (!batch.ok()) return;
  plan_ == nullptr ? executable_->Prefetch(inputs) : plan_->Prefetch(inputs);
}

std::string LoadedModel::RowDependence() const {
  return plan_ == nullptr ? executable_->program().row_dependence()
                          : "ONNX Runtime runs a part of the model";
}

std::vector<std::string> LoadedModel::FallbackOperators() const {
  return plan_ == nullptr ? std::vector<std::string>() : plan_->FallbackOperators();
}

std::string LoadedModel::DescribeProgram() const {
  std::vector<std::string> group;
  for (const DeviceReport& device : Devices()) group.push_back(device.name);
  return plan_ == nullptr ? program::Describe(executable_->program(), group.front(), group)
                          : plan_->DescribeProgram(group.front(), group);
}

}  // namespace larder
