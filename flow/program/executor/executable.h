// A program that is ready to run.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_EXECUTABLE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_EXECUTABLE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/idle_pool.h"
#include "device/tensor.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/weight_reader.h"
#include "flow/program/program.pb.h"

namespace larder::program {

struct Initialized;
class Workspace;

// Thread-safe. Each call takes a workspace, so scratch memory grows with the calls in flight.
class Executable {
 public:
  // Verifies the program, binds its weights by name and runs its init section. Fails as Verify and
  // `read_weight` do, or with FailedPrecondition if the program was planned for other devices.
  static absl::StatusOr<std::unique_ptr<Executable>> Create(Program program, const Machine& machine,
                                                            WeightReader read_weight);
  ~Executable();

  const Program& program() const { return program_; }

  // As Model::Run and Model::Prefetch.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                          int64_t first_row = 0) const;
  void Prefetch(absl::Span<const Tensor> inputs) const;

 private:
  Executable(Program program, const Machine& machine);

  absl::StatusOr<std::unique_ptr<Workspace>> TakeWorkspace(IdlePool<Workspace>& idle) const;

  const Program program_;
  const Machine machine_;
  std::unique_ptr<const Initialized> initialized_;
  mutable IdlePool<Workspace> runners_;
  mutable IdlePool<Workspace>
      prefetchers_;  // Kept apart, so that they never grow to the size of a run.
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_EXECUTABLE_H_
