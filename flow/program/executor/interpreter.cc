#include "flow/program/executor/interpreter.h"

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/kernel_check.h"
#include "flow/program/kernel_codec.h"

namespace larder::program {
namespace {

absl::Status ExecuteWriteSizes(const WriteSizes& write, const Frame& frame) {
  TensorView output;
  LARDER_RETURN_IF_ERROR(frame.Resolve(write.output(), output));
  if (!IsContiguous(output) || output.element_count() != write.values_size()) {
    return absl::InternalError("a list of sizes does not fit its buffer");
  }
  auto* next = static_cast<int64_t*>(output.data);
  for (const uint32_t size : write.values()) *next++ = frame.size(size);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PreparedStep> PreparedStep::Prepare(const Program& program,
                                                   const Instruction& instruction, size_t position,
                                                   const Machine& machine, const Frame& frame) {
  const auto on_device = [&](const View& view) {
    return program.buffers(static_cast<int>(view.buffer())).on_device();
  };
  PreparedStep step{.instruction = &instruction, .position = position};
  if (instruction.has_transfer()) step.on_device = on_device(instruction.transfer().to());
  for (const TableLookup& lookup : instruction.lookups().lookups()) {
    if (!on_device(lookup.output()) && !machine.device->context->properties().is_host) {
      return absl::FailedPreconditionError("the device cannot pool rows into a buffer on the host");
    }
  }
  if (!instruction.has_launch()) return step;

  const Launch& launch = instruction.launch();
  step.on_device = on_device(launch.output());
  LARDER_ASSIGN_OR_RETURN(step.spec, DecodeKernel(launch.kernel()));
  for (const View& view : launch.constants()) {
    LARDER_RETURN_IF_ERROR(frame.Resolve(view, step.constants.emplace_back()));
  }
  ComputeKernels* kernels = machine.Where(step.on_device).compute_kernels.get();
  if (kernels == nullptr) return absl::FailedPreconditionError("the device has no compute kernels");
  LARDER_ASSIGN_OR_RETURN(step.kernel, kernels->Prepare(step.spec, step.constants));
  for (TensorView& constant : step.constants) constant.data = nullptr;
  return step;
}

absl::StatusOr<Interpreter> Interpreter::Create(const Machine& machine) {
  Interpreter interpreter;
  interpreter.trace_ = machine.trace;
  LARDER_ASSIGN_OR_RETURN(interpreter.host_stream_, machine.host->context->CreateStream());
  LARDER_ASSIGN_OR_RETURN(interpreter.device_stream_, machine.device->context->CreateStream());
  return interpreter;
}

absl::Status Interpreter::Execute(const PreparedStep& step, const Frame& frame) {
  return trace_ == nullptr ? Dispatch(step, frame) : ExecuteTraced(step, frame);
}

absl::Status Interpreter::ExecuteTraced(const PreparedStep& step, const Frame& frame) {
  const Instruction& instruction = *step.instruction;
  const std::string_view action = instruction.has_launch()      ? NameOf(step.spec)
                                  : !instruction.has_transfer() ? "Sizes"
                                  : step.on_device              ? "Upload"
                                                                : "Download";
  const std::string name = absl::StrCat(action, ": ", instruction.origin());
  const Trace::Scope span(trace_, instruction.has_transfer() ? "copy" : "kernel", name);
  LARDER_RETURN_IF_ERROR(Dispatch(step, frame));
  return device_stream_->Synchronize();
}

absl::Status Interpreter::Dispatch(const PreparedStep& step, const Frame& frame) {
  const Instruction& instruction = *step.instruction;
  const absl::Status status = instruction.has_launch() ? ExecuteLaunch(step, frame)
                              : instruction.has_transfer()
                                  ? ExecuteTransfer(step, frame)
                                  : ExecuteWriteSizes(instruction.write_sizes(), frame);
  // A download reports the failure of any earlier work on the stream, so the error is not
  // attributed to the transfer's node.
  return status.ok() || instruction.has_transfer() ? status
                                                   : Annotate(status, instruction.origin());
}

absl::Status Interpreter::ExecuteLaunch(const PreparedStep& step, const Frame& frame) {
  if (step.position >= operands_.size() || !operands_[step.position].Reuse(frame))
    LARDER_RETURN_IF_ERROR(ResolveOperands(step, frame));
  const absl::Span<const TensorView> views = operands_[step.position].views();
  step.kernel->Launch(step.on_device ? *device_stream_ : *host_stream_,
                      views.first(views.size() - 1), views.back());
  return step.on_device ? absl::OkStatus() : host_stream_->Synchronize();
}

absl::Status Interpreter::ResolveOperands(const PreparedStep& step, const Frame& frame) {
  if (step.position >= operands_.size()) operands_.resize(step.position + 1);
  ResolvedViews& operands = operands_[step.position];
  if (operands.views().empty()) {
    const Launch& launch = step.instruction->launch();
    std::vector<const View*> views(launch.inputs().pointer_begin(), launch.inputs().pointer_end());
    views.push_back(&launch.output());
    operands = ResolvedViews(frame.program(), views);
  }
  return operands.Resolve(frame, [&](absl::Span<const TensorView> views) {
    return CheckKernelOperands(step.spec, step.constants, views.first(views.size() - 1),
                               views.back());
  });
}

absl::Status Interpreter::ExecuteTransfer(const PreparedStep& step, const Frame& frame) {
  TensorView from;
  TensorView to;
  LARDER_RETURN_IF_ERROR(frame.Resolve(step.instruction->transfer().from(), from));
  LARDER_RETURN_IF_ERROR(frame.Resolve(step.instruction->transfer().to(), to));
  if (!IsContiguous(from) || !IsContiguous(to) || from.element_count() != to.element_count()) {
    return absl::InternalError("the ends of a transfer do not match");
  }
  if (to.element_count() > 0) {
    device_stream_->Copy(step.on_device ? CopyKind::kHostToDevice : CopyKind::kDeviceToHost,
                         to.data, from.data,
                         static_cast<size_t>(to.element_count()) * SizeOf(to.type));
  }
  return step.on_device ? absl::OkStatus() : device_stream_->Synchronize();
}

}  // namespace larder::program
