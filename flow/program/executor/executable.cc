#include "flow/program/executor/executable.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/program/executor/initialize.h"
#include "flow/program/executor/run_state.h"
#include "flow/program/verify.h"

namespace larder::program {

Executable::Executable(Program program, const Machine& machine)
    : program_(std::move(program)),
      machine_(machine),
      keeper_(
          machine.memory->AddKeeper([this](int64_t least_bytes) { ReleaseIdle(least_bytes); })) {}

Executable::~Executable() {
  machine_.memory->RemoveKeeper(keeper_);
  machine_.device->context->MakeCurrent().IgnoreError();
}

absl::StatusOr<std::unique_ptr<Executable>> Executable::Create(Program program,
                                                               const Machine& machine,
                                                               WeightReader read_weight) {
  LARDER_RETURN_IF_ERROR(Verify(program));
  std::vector<std::string> features;
  for (const TableDevice& table_device : machine.group)
    features.push_back(table_device.device->features);
  if (!std::ranges::equal(program.devices(), features)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the program was planned for '", absl::StrJoin(program.devices(), ","),
                     "', not '", absl::StrJoin(features, ","), "'"));
  }
  std::unique_ptr<Executable> executable(new Executable(std::move(program), machine));
  LARDER_ASSIGN_OR_RETURN(Initialized initialized,
                          Initialize(executable->program_, executable->machine_, read_weight));
  executable->initialized_ = std::make_unique<Initialized>(std::move(initialized));
  return executable;
}

absl::StatusOr<std::vector<Tensor>> Executable::Run(absl::Span<const Tensor> inputs,
                                                    const RunControl& control) const {
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<RunState> state, TakeRunState(runners_));
  const absl::Status prepared = PrepareAndClaim(inputs, control, state);
  absl::StatusOr<std::vector<Tensor>> outputs = prepared.ok() ? state->Run(control) : prepared;
  GiveBack(std::move(state), runners_);
  return outputs;
}

absl::Status Executable::PrepareAndClaim(absl::Span<const Tensor> inputs, const RunControl& control,
                                         std::unique_ptr<RunState>& state) const {
  LARDER_ASSIGN_OR_RETURN(const MemoryNeed need, state->Prepare(inputs));
  const int64_t limit = std::min(control.max_bytes, machine_.memory->largest_claim());
  if (need.total() > limit) return RefuseNeed(need, limit);
  if (state->TryClaim()) return absl::OkStatus();
  // A run that kept its memory while it waited could be what the others are waiting for.
  state.reset();
  LARDER_ASSIGN_OR_RETURN(MemoryClaim claim, machine_.memory->Await(need.total(), [&] {
    return control.CheckNotStopped();
  }));
  LARDER_RETURN_IF_ERROR(machine_.device->context->MakeCurrent());
  LARDER_ASSIGN_OR_RETURN(state,
                          RunState::Create(program_, machine_, *initialized_, std::move(claim)));
  LARDER_RETURN_IF_ERROR(state->Prepare(inputs).status());
  return state->TryClaim() ? absl::OkStatus() : absl::InternalError("a run's need has changed");
}

void Executable::Prefetch(absl::Span<const Tensor> inputs) const {
  absl::StatusOr<std::unique_ptr<RunState>> state = TakeRunState(prefetchers_);
  if (!state.ok()) return;
  (*state)->Prefetch(inputs).IgnoreError();
  GiveBack(*std::move(state), prefetchers_);
}

absl::StatusOr<std::unique_ptr<RunState>> Executable::TakeRunState(IdlePool<RunState>& idle) const {
  LARDER_RETURN_IF_ERROR(machine_.device->context->MakeCurrent());
  if (std::unique_ptr<RunState> state = idle.Take()) return state;
  return RunState::Create(program_, machine_, *initialized_, MemoryClaim(*machine_.memory));
}

void Executable::GiveBack(std::unique_ptr<RunState> state, IdlePool<RunState>& idle) const {
  if (state != nullptr && machine_.memory->waiting() == 0) idle.GiveBack(std::move(state));
}

void Executable::ReleaseIdle(int64_t least_bytes) const {
  const auto is_large = [&](const RunState& state) { return state.claimed_bytes() >= least_bytes; };
  for (IdlePool<RunState>* idle : {&runners_, &prefetchers_}) {
    while (const std::unique_ptr<RunState> state = idle->TakeIf(is_large))
      machine_.device->context->MakeCurrent().IgnoreError();
  }
}

}  // namespace larder::program
