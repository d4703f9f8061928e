// Executes a program's instructions one at a time, by queuing kernels and copies on the host's and
// the device's streams. Lookups are the exception: LookupStage executes them.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_INTERPRETER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_INTERPRETER_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/compute_kernels.h"
#include "device/context.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/resolved_views.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// An instruction, with its prepared kernel if it launches one.
struct PreparedStep {
  // The buffers of the kernel's constants must be bound in `frame`, and already filled.
  static absl::StatusOr<PreparedStep> Prepare(const Program& program,
                                              const Instruction& instruction, size_t position,
                                              const Machine& machine, const Frame& frame);

  const Instruction* instruction = nullptr;
  size_t position = 0;  // Of the instruction in its section.
  bool on_device = false;
  KernelSpec spec;
  std::vector<TensorView> constants;  // Only the shapes are valid; the data pointers are null.
  std::unique_ptr<larder::Kernel> kernel;
};

// Owns a stream on the host and a stream on the device. An interpreter serves the steps of one
// section of one program, and only one thread may use it at a time.
class Interpreter {
 public:
  static absl::StatusOr<Interpreter> Create(const Machine& machine);

  // Executes any step except Lookups. Results on the host are complete when the call returns, but
  // work on the device may still be queued.
  absl::Status Execute(const PreparedStep& step, const Frame& frame);

  Stream& device_stream() { return *device_stream_; }

 private:
  absl::Status ExecuteTraced(const PreparedStep& step, const Frame& frame);
  absl::Status Dispatch(const PreparedStep& step, const Frame& frame);
  absl::Status ExecuteLaunch(const PreparedStep& step, const Frame& frame);
  absl::Status ResolveOperands(const PreparedStep& step, const Frame& frame);
  absl::Status ExecuteTransfer(const PreparedStep& step, const Frame& frame);

  Trace* trace_ = nullptr;
  std::unique_ptr<Stream> host_stream_;
  std::unique_ptr<Stream> device_stream_;
  // The inputs and then the output of each launch, by the step's position.
  std::vector<ResolvedViews> operands_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_INTERPRETER_H_
