// Carrying out instructions.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_INTERPRETER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_INTERPRETER_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/compute_kernels.h"
#include "device/context.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/machine.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// An instruction with its kernel, if it has one.
struct Step {
  // The buffers of the kernel's constants are bound in `frame`, and written.
  static absl::StatusOr<Step> Prepare(const Program& program, const Instruction& instruction,
                                      const Machine& machine, const Frame& frame);

  const Instruction* instruction = nullptr;
  bool on_device = false;
  KernelSpec spec;
  std::vector<TensorView> constants;  // Their shapes alone.
  std::unique_ptr<larder::Kernel> kernel;
};

// A stream on the host and one on the device, and the means to queue steps on them. One thread may
// use it at a time.
class Interpreter {
 public:
  static absl::StatusOr<Interpreter> Create(const Machine& machine);

  // Takes any step but Lookups. What it writes on the host is there when it returns.
  absl::Status Execute(const Step& step, const Frame& frame);

  Stream& device_stream() { return *device_stream_; }

 private:
  absl::Status ExecuteTraced(const Step& step, const Frame& frame);
  absl::Status Dispatch(const Step& step, const Frame& frame);
  absl::Status ExecuteLaunch(const Step& step, const Frame& frame);
  absl::Status ExecuteTransfer(const Step& step, const Frame& frame);

  Trace* trace_ = nullptr;
  std::unique_ptr<Stream> host_stream_;
  std::unique_ptr<Stream> device_stream_;
  std::vector<TensorView> inputs_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_INTERPRETER_H_
