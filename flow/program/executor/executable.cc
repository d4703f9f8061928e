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
    : program_(std::move(program)), machine_(machine) {}

Executable::~Executable() { machine_.device->context->MakeCurrent().IgnoreError(); }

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
  absl::StatusOr<std::vector<Tensor>> outputs = state->Run(inputs, control);
  runners_.GiveBack(std::move(state));
  return outputs;
}

void Executable::Prefetch(absl::Span<const Tensor> inputs) const {
  absl::StatusOr<std::unique_ptr<RunState>> state = TakeRunState(prefetchers_);
  if (!state.ok()) return;
  (*state)->Prefetch(inputs).IgnoreError();
  prefetchers_.GiveBack(*std::move(state));
}

absl::StatusOr<std::unique_ptr<RunState>> Executable::TakeRunState(IdlePool<RunState>& idle) const {
  LARDER_RETURN_IF_ERROR(machine_.device->context->MakeCurrent());
  if (std::unique_ptr<RunState> state = idle.Take()) return state;
  return RunState::Create(program_, machine_, *initialized_);
}

}  // namespace larder::program
