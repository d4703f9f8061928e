#include "flow/fallback/plan_runner.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/fallback/allocation_meter.h"
#include "flow/fallback/verify_plan.h"
#include "flow/program/describe.h"
#include "flow/program/program_signature.h"

namespace larder::fallback {
namespace {

absl::StatusOr<Tensor> AsTensor(const SessionValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  return absl::UnimplementedError(
      absl::StrCat("ONNX Runtime gave a value that is no tensor of at most ", kMaxRank, " axes"));
}

TensorSpec SpecOf(const Output& output, const std::optional<TensorSpec>& declared) {
  TensorSpec spec{.name = output.name(), .type = static_cast<DType>(output.type())};
  if (!output.has_rank()) {
    spec.axes = declared.has_value() ? declared->axes : std::vector<AxisSpec>{{.name = "..."}};
  }
  for (const Output::Axis& axis : output.axes()) {
    spec.axes.push_back(axis.has_size() ? AxisSpec{.size = axis.size()}
                                        : AxisSpec{.name = axis.name()});
  }
  return spec;
}

// ONNX Runtime 1.24 ends the process when a recurrent cell gets no rows or no steps.
absl::Status RejectEmptyRecurrentInputs(const Step& step, absl::Span<const SessionValue> inputs) {
  const auto is_empty = [](const SessionValue& input) {
    const auto* tensor = std::get_if<Tensor>(&input);
    return tensor != nullptr && IsFloatingPoint(tensor->type()) && tensor->element_count() == 0;
  };
  for (const std::string& op : step.operators()) {
    if ((op != "GRU" && op != "LSTM") || std::ranges::none_of(inputs, is_empty)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("ONNX Runtime cannot run ", op, " on an empty batch or an empty sequence"));
  }
  return absl::OkStatus();
}

// The claim grows as the session allocates. A session cannot wait in the middle of a run, so one
// that finds no room starts again once a larger claim has been granted.
absl::StatusOr<std::vector<SessionValue>> RunWithinBudget(const Session& session,
                                                          absl::Span<const SessionValue> inputs,
                                                          MemoryBudget& memory,
                                                          const program::RunControl& control) {
  const int64_t limit = std::min(control.max_bytes, memory.largest_claim());
  MemoryClaim claim(memory);
  while (true) {
    AllocationMeter meter([&](int64_t bytes) {
      return bytes <= claim.bytes() || (bytes <= limit && claim.TryResize(bytes));
    });
    absl::StatusOr<std::vector<SessionValue>> outputs = session.Run(inputs);
    if (outputs.ok() || meter.refused() == 0) return outputs;
    if (meter.refused() > limit) return program::RefuseNeed({.scratch = meter.refused()}, limit);
    claim.ForceResize(0);
    LARDER_ASSIGN_OR_RETURN(claim, memory.Await(std::min(2 * meter.refused(), limit),
                                                [&] { return control.CheckNotStopped(); }));
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<PlanRunner>> PlanRunner::Create(const Plan& plan,
                                                               const Makers& make) {
  LARDER_ASSIGN_OR_RETURN(std::vector<program::Program> programs, VerifyPlan(plan));
  std::unique_ptr<PlanRunner> runner(new PlanRunner);
  auto next = programs.begin();
  for (const Step& step : plan.steps()) {
    Stage& stage = runner->stages_.emplace_back(step);
    stage.step.clear_work();
    if (step.has_subgraph()) {
      LARDER_ASSIGN_OR_RETURN(stage.session, make.session(step.subgraph()));
    } else {
      LARDER_ASSIGN_OR_RETURN(stage.executable, make.executable(std::move(*next++)));
    }
  }
  runner->outputs_.assign(plan.outputs().begin(), plan.outputs().end());
  runner->FindLastReads();
  return runner;
}

void PlanRunner::FindLastReads() {
  std::set<uint32_t> read_later;
  for (const Output& output : outputs_) read_later.insert(output.slot());
  for (Stage& stage : std::views::reverse(stages_)) {
    for (const uint32_t slot : stage.step.inputs()) {
      if (read_later.insert(slot).second) stage.last_reads.push_back(slot);
    }
  }
}

Signature PlanRunner::SignatureGiven(
    absl::Span<const std::optional<TensorSpec>> declared_outputs) const {
  Signature whole = program::SignatureOf(first_program());
  whole.outputs.clear();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    whole.outputs.push_back(
        SpecOf(outputs_[i], i < declared_outputs.size() ? declared_outputs[i] : std::nullopt));
  }
  return whole;
}

const PlanRunner::Stage& PlanRunner::LastStageWithLookups() const {
  for (const Stage& stage : std::views::reverse(stages_)) {
    if (stage.executable != nullptr &&
        std::ranges::any_of(stage.executable->program().run(), &program::Instruction::has_lookups))
      return stage;
  }
  return stages_.front();
}

absl::StatusOr<std::vector<Tensor>> PlanRunner::Run(absl::Span<const Tensor> inputs,
                                                    const program::RunControl& control) const {
  const program::IdTap* const tap = control.tap;
  const Stage* last = tap != nullptr && tap->ends_run ? &LastStageWithLookups() : nullptr;
  std::optional<program::IdTap> passing_tap;
  if (tap != nullptr) passing_tap.emplace(program::IdTap{.visit = tap->visit, .ends_run = false});
  const auto control_for = [&](const Stage& stage) {
    program::RunControl own = control;
    if (tap != nullptr && &stage != last) own.tap = &*passing_tap;
    return own;
  };

  // The first program checks the inputs for all steps, their number included.
  LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> first,
                          stages_.front().executable->Run(inputs, control_for(stages_.front())));
  std::vector<SessionValue> slots(inputs.begin(), inputs.end());
  std::ranges::move(first, std::back_inserter(slots));
  for (const Stage& stage : stages_ | std::views::drop(1)) {
    if (last != nullptr && &stage > last) return std::vector<Tensor>();
    LARDER_RETURN_IF_ERROR(RunStage(stage, control_for(stage), slots));
  }

  std::vector<Tensor> outputs;
  for (const Output& output : outputs_) {
    LARDER_ASSIGN_OR_RETURN(outputs.emplace_back(), AsTensor(slots[output.slot()]));
  }
  return outputs;
}

absl::Status PlanRunner::RunStage(const Stage& stage, const program::RunControl& control,
                                  std::vector<SessionValue>& slots) const {
  const size_t first_output = slots.size();
  if (stage.session != nullptr) {
    LARDER_RETURN_IF_ERROR(control.CheckNotStopped());
    std::vector<SessionValue> inputs;
    for (const uint32_t slot : stage.step.inputs()) inputs.push_back(slots[slot]);
    LARDER_RETURN_IF_ERROR(RejectEmptyRecurrentInputs(stage.step, inputs));
    LARDER_ASSIGN_OR_RETURN(
        std::vector<SessionValue> outputs,
        RunWithinBudget(*stage.session, inputs, stages_.front().executable->memory(), control));
    std::ranges::move(outputs, std::back_inserter(slots));
  } else {
    std::vector<Tensor> inputs;
    for (const uint32_t slot : stage.step.inputs()) {
      LARDER_ASSIGN_OR_RETURN(inputs.emplace_back(), AsTensor(slots[slot]));
    }
    LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, stage.executable->Run(inputs, control));
    std::ranges::move(outputs, std::back_inserter(slots));
  }
  if (slots.size() != first_output + stage.step.output_count()) {
    return absl::InternalError("a subgraph does not fit its slots");
  }
  // An ONNX Runtime sequence may share memory with the tensors that it was built from, so no slot
  // is freed while any slot holds a value that is not a Tensor.
  const auto is_tensor = [](const SessionValue& value) {
    return std::holds_alternative<Tensor>(value);
  };
  if (std::ranges::all_of(slots, is_tensor)) {
    for (const uint32_t slot : stage.last_reads) slots[slot] = Tensor();
  }
  return absl::OkStatus();
}

std::vector<std::string> PlanRunner::FallbackOperators() const {
  std::set<std::string> names;
  for (const Stage& stage : stages_)
    names.insert(stage.step.operators().begin(), stage.step.operators().end());
  return {names.begin(), names.end()};
}

std::string PlanRunner::DescribeProgram(std::string_view device,
                                        absl::Span<const std::string> group) const {
  std::string text;
  int number = 0;
  for (const Stage& stage : stages_) {
    absl::StrAppend(&text, "step ", ++number,
                    stage.session != nullptr ? ", in ONNX Runtime:\n" : ":\n");
    if (stage.executable != nullptr)
      text += program::Describe(stage.executable->program(), device, group);
    for (const std::string& reason : stage.step.reasons())
      absl::StrAppend(&text, "  ", reason, "\n");
  }
  return text;
}

}  // namespace larder::fallback
