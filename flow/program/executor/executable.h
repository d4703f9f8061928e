// A program that has been loaded onto a device, with its weights read and its kernels prepared, and
// that can run batches. This is the executor's entry point.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_EXECUTABLE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_EXECUTABLE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/concurrency/idle_pool.h"
#include "base/memory/memory_budget.h"
#include "device/tensor.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/run_control.h"
#include "flow/program/executor/weight_reader.h"
#include "flow/program/program.pb.h"

namespace larder::program {

struct Initialized;
class RunState;

// Thread-safe. Each call in flight uses a RunState of its own, whose memory is claimed from the
// machine's budget. Idle states are kept for later calls, until the budget wants their memory back.
class Executable {
 public:
  // Verifies the program, binds its weights by name and runs its init section. Returns the errors
  // of Verify and `read_weight`, or FailedPrecondition if the program was compiled for other
  // devices.
  static absl::StatusOr<std::unique_ptr<Executable>> Create(Program program, const Machine& machine,
                                                            WeightReader read_weight);
  ~Executable();

  const Program& program() const { return program_; }
  MemoryBudget& memory() const { return *machine_.memory; }

  // As Model::Run and Model::Prefetch. A run waits until the budget has room for it. One that could
  // never fit fails before any work, as RefuseNeed does.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          const RunControl& control = {}) const;
  void Prefetch(absl::Span<const Tensor> inputs) const;

 private:
  Executable(Program program, const Machine& machine);

  absl::StatusOr<std::unique_ptr<RunState>> TakeRunState(IdlePool<RunState>& idle) const;
  void GiveBack(std::unique_ptr<RunState> state, IdlePool<RunState>& idle) const;
  // Prepares `state` for the inputs, and may replace or drop it in order to claim their memory.
  absl::Status PrepareAndClaim(absl::Span<const Tensor> inputs, const RunControl& control,
                               std::unique_ptr<RunState>& state) const;
  void ReleaseIdle(int64_t least_bytes) const;

  const Program program_;
  const Machine machine_;
  std::unique_ptr<const Initialized> initialized_;
  mutable IdlePool<RunState> runners_;
  // Prefetches have their own pool, so that their memory never grows to the size that a run needs.
  mutable IdlePool<RunState> prefetchers_;
  const MemoryBudget::Ticket keeper_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_EXECUTABLE_H_
