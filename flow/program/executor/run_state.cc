#include "flow/program/executor/run_state.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "flow/program/program_signature.h"

namespace larder::program {

RunState::RunState(const Program& program, const Machine& machine, const Initialized& initialized,
                   Interpreter interpreter)
    : program_(program),
      machine_(machine),
      initialized_(initialized),
      frame_(initialized.frame),
      scratch_(initialized.slots, machine),
      id_scratch_(initialized.id_slots, machine),
      interpreter_(std::move(interpreter)) {
  for (int i = 0; i < program.buffers_size(); ++i) {
    if (program.buffers(i).kind() == Buffer::OUTPUT) output_buffers_.push_back(i);
  }
  if (const auto& plan = initialized.pooling_tiles)
    pooling_tiles_.emplace(program, machine, initialized, *plan);
  if (const auto& plan = initialized.later_tiles)
    later_tiles_.emplace(program, machine, initialized, *plan);
  for (int i = 0; i < program.buffers_size(); ++i) {
    if (program.buffers(i).kind() != Buffer::TABLE) continue;
    const auto table = std::ranges::find(program.tables(), program.buffers(i).name(), &Table::name);
    table_buffers_.push_back({i, static_cast<int>(table - program.tables().begin())});
  }
}

absl::StatusOr<std::unique_ptr<RunState>> RunState::Create(const Program& program,
                                                           const Machine& machine,
                                                           const Initialized& initialized,
                                                           MemoryClaim claim) {
  LARDER_ASSIGN_OR_RETURN(Interpreter interpreter, Interpreter::Create(machine));
  std::unique_ptr<RunState> state(
      new RunState(program, machine, initialized, std::move(interpreter)));
  state->claim_ = std::move(claim);
  for (const Instruction& instruction : program.run()) {
    if (!instruction.has_lookups()) continue;
    LARDER_ASSIGN_OR_RETURN(LookupStage stage,
                            LookupStage::Create(program, instruction.lookups(), machine));
    state->stages_.push_back(std::move(stage));
  }
  return state;
}

absl::StatusOr<MemoryNeed> RunState::Prepare(absl::Span<const Tensor> inputs) {
  LARDER_RETURN_IF_ERROR(BindInputs(inputs));
  if (measured_sizes_.empty() || !std::ranges::equal(measured_sizes_, frame_.sizes()))
    LARDER_RETURN_IF_ERROR(Measure());
  return need_;
}

absl::Status RunState::Measure() {
  measured_sizes_.clear();
  need_ = {};
  for (const int i : output_buffers_) {
    LARDER_ASSIGN_OR_RETURN(const size_t bytes, frame_.BytesOf(i));
    need_.outputs = std::min(need_.outputs + static_cast<int64_t>(bytes), kAbsurdBytes);
  }
  tiling_ = ChooseTiling();
  LARDER_ASSIGN_OR_RETURN(need_.scratch, tiling_.runner != nullptr
                                             ? tiling_.runner->ScratchBytes(frame_, tiling_.rows)
                                             : HostBytesOf(initialized_.slots, machine_, frame_));
  for (const LookupStage& stage : stages_)
    need_.scratch = std::min(need_.scratch + stage.ScratchBytes(frame_), kAbsurdBytes);
  measured_sizes_.assign(frame_.sizes().begin(), frame_.sizes().end());
  return absl::OkStatus();
}

bool RunState::TryClaim() {
  const bool is_later = later_tiles_.has_value() && tiling_.runner == &*later_tiles_;
  int64_t& largest = largest_needs_[tiling_.runner == nullptr ? 0 : is_later ? 2 : 1];
  // An overdrawn budget holds back even a run that has its memory, or outputs could pile up.
  if (largest > 0 && need_.total() <= largest)
    return machine_.memory->used() <= machine_.memory->capacity();
  // An arena that has to grow takes an eighth more than it needs.
  const int64_t grown = need_.total() + (largest > 0 ? need_.scratch / 8 : 0);
  const int64_t others = std::reduce(largest_needs_.begin(), largest_needs_.end()) - largest;
  if (!claim_.TryResize(others + grown)) return false;
  largest = grown;
  return true;
}

absl::StatusOr<std::vector<Tensor>> RunState::Run(const RunControl& control) {
  const Trace::Scope span(machine_.trace, "batch", "Run");
  LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, AllocateMemory());
  absl::Status status = Execute(control);
  status.Update(interpreter_.device_stream().Synchronize());
  for (LookupStage& stage : stages_) stage.Release();
  if (!status.ok()) return status;
  return outputs;
}

absl::Status RunState::Prefetch(absl::Span<const Tensor> inputs) {
  if (stages_.empty()) return absl::OkStatus();
  const Trace::Scope span(machine_.trace, "batch", "Prefetch");
  LARDER_RETURN_IF_ERROR(BindInputs(inputs));
  LARDER_ASSIGN_OR_RETURN(int64_t bytes, HostBytesOf(initialized_.id_slots, machine_, frame_));
  bytes += stages_.front().ScratchBytes(frame_);
  // A prefetch is only a hint, so it leaves most of the budget to the runs.
  if (bytes > claim_.bytes() &&
      (bytes > machine_.memory->capacity() / 4 || !claim_.TryResize(bytes)))
    return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(id_scratch_.Bind(frame_));
  for (const PreparedStep& step : initialized_.steps) {
    if (step.on_device) return absl::OkStatus();
    if (step.instruction->has_lookups()) break;
    LARDER_RETURN_IF_ERROR(interpreter_.Execute(step, frame_));
  }
  LARDER_RETURN_IF_ERROR(stages_.front().Check(frame_, /*first_row=*/0));
  stages_.front().Prefetch();
  return absl::OkStatus();
}

absl::Status RunState::BindInputs(absl::Span<const Tensor> inputs) {
  LARDER_RETURN_IF_ERROR(input_binder_.Bind(inputs, frame_));
  return BindTables();
}

// An update may move a table's rows, so their address is asked for in each run.
absl::Status RunState::BindTables() {
  for (const auto [buffer, table] : table_buffers_) {
    const Device& device = machine_.Where(program_.buffers(buffer).on_device());
    const TableDevice& holder = machine_.group[program_.tables(table).device()];
    if (holder.device != &device)
      return absl::FailedPreconditionError("a table is not on the device that multiplies it");
    LARDER_ASSIGN_OR_RETURN(const RowSource::WholeRows rows, holder.rows->WholeTable(table));
    frame_.Bind(buffer, const_cast<void*>(rows.data), BytesOf(program_.tables(table)),
                rows.revision);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> RunState::AllocateMemory() {
  std::vector<Tensor> outputs;
  outputs.reserve(output_buffers_.size());
  for (const int i : output_buffers_) {
    const Buffer& buffer = program_.buffers(i);
    LARDER_ASSIGN_OR_RETURN(Tensor output,
                            Tensor::Allocate(static_cast<DType>(buffer.type()), frame_.ShapeOf(i)));
    frame_.Bind(i, output.data(), output.byte_size());
    outputs.push_back(std::move(output));
  }
  LARDER_RETURN_IF_ERROR(tiling_.runner != nullptr
                             ? tiling_.runner->BindScratch(frame_, need_.outputs)
                             : scratch_.Bind(frame_, need_.outputs));
  return outputs;
}

RunState::Tiling RunState::ChooseTiling() {
  const bool pools_first =
      later_tiles_.has_value() && !stages_.empty() && stages_.back().IsHeavy(frame_);
  std::optional<TileRunner>& runner = pools_first ? later_tiles_ : pooling_tiles_;
  if (!runner.has_value()) return Tiling();
  const int64_t rows = runner->BandRowsFor(frame_);
  return rows > 0 ? Tiling{&*runner, rows} : Tiling();
}

absl::Status RunState::Execute(const RunControl& control) {
  const TilePlan* tiles = tiling_.runner != nullptr ? &tiling_.runner->plan() : nullptr;
  absl::Span<const PreparedStep> steps = initialized_.steps;
  if (tiles != nullptr) steps = steps.first(tiles->first_step());
  const std::vector<bool> none;
  LookupStage* stage = nullptr;
  for (const PreparedStep& step : steps) {
    LARDER_RETURN_IF_ERROR(control.CheckNotStopped());
    if (!step.instruction->has_lookups()) {
      LARDER_RETURN_IF_ERROR(interpreter_.Execute(step, frame_));
      continue;
    }
    stage = stage == nullptr ? stages_.data() : stage + 1;
    const bool precedes_tiles = tiles != nullptr && stage == &stages_.back();
    if (absl::Status checked = stage->Check(frame_, control.first_row); !checked.ok()) {
      stage->CountRefusal();
      return checked;
    }
    if (const IdTap* const tap = control.tap; tap != nullptr) {
      LARDER_RETURN_IF_ERROR(tap->visit(stage->requests()));
      if (tap->ends_run && stage == &stages_.back()) return absl::OkStatus();
    }
    LARDER_RETURN_IF_ERROR(stage->Launch(frame_, precedes_tiles ? tiles->pooled_in_tiles : none,
                                         interpreter_.device_stream()));
  }
  return tiles == nullptr ? absl::OkStatus()
                          : tiling_.runner->Run(frame_, tiling_.rows, stage, control);
}

}  // namespace larder::program
