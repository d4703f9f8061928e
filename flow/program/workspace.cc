#include "flow/program/workspace.h"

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
      scratch_(initialized.slots, machine),
      interpreter_(std::move(interpreter)) {
  if (!initialized.tiles.has_value()) return;
  scratch_around_tiles_.emplace(initialized.tiles->batch_slots, machine);
  tile_runner_.emplace(program, machine, initialized);
}

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Create(const Program& program,
                                                             const Machine& machine,
                                                             const Initialized& initialized) {
  LARDER_ASSIGN_OR_RETURN(Interpreter interpreter, Interpreter::Create(machine));
  std::unique_ptr<Workspace> workspace(
      new Workspace(program, machine, initialized, std::move(interpreter)));
  for (const Instruction& instruction : program.run()) {
    if (!instruction.has_lookups()) continue;
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<RowHolder> holder, machine.rows->NewHolder());
    workspace->stages_.emplace_back(program, instruction.lookups(), machine, std::move(holder));
  }
  return workspace;
}

absl::StatusOr<std::vector<Tensor>> Workspace::Run(absl::Span<const Tensor> inputs,
                                                   int64_t first_row) {
  const Trace::Scope span(machine_.trace, "batch", "Run");
  std::vector<Tensor> outputs;
  LARDER_ASSIGN_OR_RETURN(const int64_t tile_rows, Bind(inputs, outputs));
  absl::Status status = Execute(first_row, tile_rows);
  status.Update(interpreter_.device_stream().Synchronize());
  for (LookupStage& stage : stages_) stage.Release();
  if (!status.ok()) return status;
  return outputs;
}

absl::Status Workspace::Prefetch(absl::Span<const Tensor> inputs) {
  if (stages_.empty()) return absl::OkStatus();
  const Trace::Scope span(machine_.trace, "batch", "Prefetch");
  std::vector<Tensor> outputs;
  LARDER_RETURN_IF_ERROR(Bind(inputs, outputs).status());
  for (const Step& step : initialized_.steps) {
    if (step.on_device) return absl::OkStatus();
    if (step.instruction->has_lookups()) break;
    LARDER_RETURN_IF_ERROR(interpreter_.Execute(step, frame_));
  }
  LARDER_RETURN_IF_ERROR(stages_.front().Check(frame_, /*first_row=*/0));
  machine_.rows->Prefetch(stages_.front().requests());
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Workspace::Bind(absl::Span<const Tensor> inputs,
                                        std::vector<Tensor>& outputs) {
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
  LARDER_ASSIGN_OR_RETURN(const int64_t tile_rows,
                          tile_runner_.has_value() ? tile_runner_->ChooseTileRows(frame_) : 0);
  LARDER_RETURN_IF_ERROR((tile_rows > 0 ? *scratch_around_tiles_ : scratch_).Bind(frame_));
  return tile_rows;
}

absl::Status Workspace::Execute(int64_t first_row, int64_t tile_rows) {
  const TilePlan* tiles = tile_rows > 0 ? &*initialized_.tiles : nullptr;
  absl::Span<const Step> steps = initialized_.steps;
  if (tiles != nullptr) steps = steps.first(tiles->first_step);
  const std::vector<bool> none;
  LookupStage* stage = nullptr;
  for (const Step& step : steps) {
    if (!step.instruction->has_lookups()) {
      LARDER_RETURN_IF_ERROR(interpreter_.Execute(step, frame_));
      continue;
    }
    stage = stage == nullptr ? stages_.data() : stage + 1;
    const bool precedes_tiles = tiles != nullptr && stage == &stages_.back();
    LARDER_RETURN_IF_ERROR(stage->Check(frame_, first_row));
    LARDER_RETURN_IF_ERROR(stage->Launch(frame_, precedes_tiles ? tiles->pooled_in_tiles : none,
                                         interpreter_.device_stream()));
  }
  return tiles == nullptr ? absl::OkStatus() : tile_runner_->Run(frame_, tile_rows, stage);
}

}  // namespace larder::program
