#include "flow/model/runnable.h"

#include <string_view>
#include <utility>

#include "base/status.h"
#include "flow/graph/onnx/excerpt.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/weights.h"
#include "flow/program/describe.h"
#include "flow/program/program_signature.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const Runnable>> Runnable::Create(const Engine& engine,
                                                                 const ModelTables& tables,
                                                                 Compiled compiled,
                                                                 const graph::OnnxModel& model,
                                                                 bool optimize) {
  const auto read_weight = [&](std::string_view name, const TensorView& into) -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(const graph::Weight* weight,
                            FindWeight(model, name, into.type, into.shape()));
    return weight->Read(into.data);
  };
  const program::Machine machine = engine.MachineWith(tables.sources());
  const auto make_executable = [&](program::Program program) {
    return program::Executable::Create(std::move(program), machine, read_weight);
  };
  const auto make_session =
      [&](std::string_view subgraph) -> absl::StatusOr<std::unique_ptr<fallback::Session>> {
    LARDER_ASSIGN_OR_RETURN(const fallback::OnnxRuntime runtime, engine.Fallback());
    LARDER_ASSIGN_OR_RETURN(const std::string complete, graph::FillInWeights(subgraph, model));
    return runtime.NewSession(complete, {.threads = engine.pool().size(), .optimize = optimize});
  };

  auto made = std::make_shared<Runnable>();
  if (compiled.plan.has_value()) {
    LARDER_ASSIGN_OR_RETURN(
        made->plan_, fallback::PlanRunner::Create(*compiled.plan, {make_executable, make_session}));
    made->signature_ = made->plan_->SignatureGiven(model.declared_outputs);
  } else {
    LARDER_ASSIGN_OR_RETURN(made->executable_, make_executable(std::move(compiled.program)));
    made->signature_ = program::SignatureOf(made->executable_->program());
  }
  MarkKeyInputs(made->first_program(), tables.keyed_tables(), made->signature_);
  // If a file changed while it was read, the weights could be a mix of two versions.
  for (const auto& file : model.files) LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
  return made;
}

const program::Program& Runnable::first_program() const {
  return plan_ == nullptr ? executable_->program() : plan_->first_program();
}

absl::StatusOr<std::vector<Tensor>> Runnable::Run(absl::Span<const Tensor> inputs,
                                                  const program::RunControl& control) const {
  return plan_ == nullptr ? executable_->Run(inputs, control) : plan_->Run(inputs, control);
}

void Runnable::Prefetch(absl::Span<const Tensor> inputs) const {
  plan_ == nullptr ? executable_->Prefetch(inputs) : plan_->Prefetch(inputs);
}

std::vector<std::string> Runnable::FallbackOperators() const {
  return plan_ == nullptr ? std::vector<std::string>() : plan_->FallbackOperators();
}

std::string Runnable::DescribeProgram(absl::Span<const std::string> group) const {
  return plan_ == nullptr ? program::Describe(executable_->program(), group.front(), group)
                          : plan_->DescribeProgram(group.front(), group);
}

}  // namespace larder
