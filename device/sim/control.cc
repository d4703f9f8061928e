#include "device/sim/control.h"

namespace larder {
namespace {

absl::Status FaultOf(SimCall call) {
  if (call == SimCall::kAllocate) return absl::ResourceExhaustedError("injected allocation fault");
  return absl::InternalError(call == SimCall::kCopy ? "injected copy fault"
                                                    : "injected launch fault");
}

}  // namespace

void SimControl::FailAfter(SimCall call, int64_t successes, int64_t failures) {
  const std::scoped_lock lock(mutex_);
  GateOf(call).successes_left = successes;
  GateOf(call).failures_left = failures;
}

void SimControl::Hold(SimCall call) {
  const std::scoped_lock lock(mutex_);
  GateOf(call).held = true;
}

void SimControl::Release(SimCall call) {
  const std::scoped_lock lock(mutex_);
  GateOf(call).held = false;
  changed_.notify_all();
}

void SimControl::AwaitHeld(SimCall call) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return GateOf(call).waiting > 0; });
}

int64_t SimControl::count(SimCall call) const {
  const std::scoped_lock lock(mutex_);
  return gates_[static_cast<size_t>(call)].count;
}

int64_t SimControl::fault_count(SimCall call) const {
  const std::scoped_lock lock(mutex_);
  return gates_[static_cast<size_t>(call)].fault_count;
}

absl::Status SimControl::Enter(SimCall call) {
  std::unique_lock lock(mutex_);
  Gate& gate = GateOf(call);
  if (gate.held) {
    ++gate.waiting;
    changed_.notify_all();
    changed_.wait(lock, [&] { return !gate.held; });
    --gate.waiting;
  }
  ++gate.count;
  if (gate.successes_left > 0) {
    --gate.successes_left;
  } else if (gate.failures_left > 0) {
    --gate.failures_left;
    ++gate.fault_count;
    return FaultOf(call);
  }
  return absl::OkStatus();
}

}  // namespace larder
