#include "flow/program/workspace.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "flow/program/sizes.h"

namespace larder::program {

Workspace::Workspace(const Program& program, const Machine& machine, const Initialized& initialized,
                     Interpreter interpreter)
    : program_(program),
      machine_(machine),
      initialized_(initialized),
      frame_(initialized.frame),
      host_arena_(*machine.host->context),
      device_arena_(*machine.device->context),
      slot_offsets_(initialized.slots.size()),
      buffer_bytes_(program.buffers_size()),
      interpreter_(std::move(interpreter)) {}

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Create(const Program& program,
                                                             const Machine& machine,
                                                             const Initialized& initialized) {
  LARDER_ASSIGN_OR_RETURN(Interpreter interpreter, Interpreter::Create(machine));
  std::unique_ptr<Workspace> workspace(
      new Workspace(program, machine, initialized, std::move(interpreter)));
  for (const Instruction& instruction : program.run()) {
    if (!instruction.has_lookups()) continue;
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<RowHolder> holder, machine.rows->NewHolder());
    workspace->stages_.emplace_back(program, instruction.lookups(), *machine.device,
                                    std::move(holder));
  }
  return workspace;
}

absl::StatusOr<std::vector<Tensor>> Workspace::Run(absl::Span<const Tensor> inputs,
                                                   int64_t first_row) {
  std::vector<Tensor> outputs;
  LARDER_RETURN_IF_ERROR(Bind(inputs, outputs));
  absl::Status status = Execute(first_row);
  status.Update(interpreter_.device_stream().Synchronize());
  for (LookupStage& stage : stages_) stage.Release();
  if (!status.ok()) return status;
  return outputs;
}

absl::Status Workspace::Prefetch(absl::Span<const Tensor> inputs) {
  if (stages_.empty()) return absl::OkStatus();
  std::vector<Tensor> outputs;
  LARDER_RETURN_IF_ERROR(Bind(inputs, outputs));
  for (const Step& step : initialized_.steps) {
    if (step.on_device) return absl::OkStatus();
    if (step.instruction->has_lookups()) break;
    LARDER_RETURN_IF_ERROR(interpreter_.Execute(step, frame_));
  }
  LARDER_RETURN_IF_ERROR(stages_.front().Check(frame_, /*first_row=*/0, *machine_.pool));
  machine_.rows->Prefetch(stages_.front().requests());
  return absl::OkStatus();
}

absl::Status Workspace::Bind(absl::Span<const Tensor> inputs, std::vector<Tensor>& outputs) {
  LARDER_RETURN_IF_ERROR(BindSizes(program_, inputs, frame_.sizes()));
  const Tensor* input = inputs.data();
  for (int i = 0; i < program_.buffers_size(); ++i) {
    const Buffer& buffer = program_.buffers(i);
    if (buffer.kind() == Buffer::INPUT) {
      frame_.Bind(i, input->data(), input->byte_size());
      ++input;
    } else if (buffer.kind() == Buffer::OUTPUT) {
      LARDER_ASSIGN_OR_RETURN(
          Tensor output, Tensor::Allocate(static_cast<DType>(buffer.type()), frame_.ShapeOf(i)));
      frame_.Bind(i, output.data(), output.byte_size());
      outputs.push_back(std::move(output));
    }
  }
  return BindScratch();
}

absl::Status Workspace::BindScratch() {
  const std::vector<Slot>& slots = initialized_.slots;
  const auto arena_of = [&](const Slot& slot) -> Arena& {
    return slot.on_device ? device_arena_ : host_arena_;
  };
  host_arena_.Clear();
  device_arena_.Clear();
  for (size_t i = 0; i < slots.size(); ++i) {
    size_t largest = 0;
    for (const int buffer : slots[i].buffers) {
      LARDER_ASSIGN_OR_RETURN(buffer_bytes_[buffer], frame_.BytesOf(buffer));
      largest = std::max(largest, buffer_bytes_[buffer]);
    }
    slot_offsets_[i] = arena_of(slots[i]).Claim(largest);
  }
  LARDER_RETURN_IF_ERROR(host_arena_.Provide());
  LARDER_RETURN_IF_ERROR(device_arena_.Provide());
  for (size_t i = 0; i < slots.size(); ++i) {
    for (const int buffer : slots[i].buffers) {
      frame_.Bind(buffer, arena_of(slots[i]).data() + slot_offsets_[i], buffer_bytes_[buffer]);
    }
  }
  return absl::OkStatus();
}

absl::Status Workspace::Execute(int64_t first_row) {
  auto stage = stages_.begin();
  for (const Step& step : initialized_.steps) {
    if (step.instruction->has_lookups()) {
      LARDER_RETURN_IF_ERROR(stage->Check(frame_, first_row, *machine_.pool));
      LARDER_RETURN_IF_ERROR(stage->Launch(interpreter_.device_stream()));
      ++stage;
    } else {
      LARDER_RETURN_IF_ERROR(interpreter_.Execute(step, frame_));
    }
  }
  return absl::OkStatus();
}

}  // namespace larder::program
