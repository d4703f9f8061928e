#include "flow/program/executor/initialize.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/program/executor/memory_need.h"
#include "flow/program/operands.h"

namespace larder::program {
namespace {

// A small file can declare huge inputs, or ask for a huge constant, as by ConstantOfShape or
// Expand. Constants that may be only other layouts of the weights are part of the model's size.
absl::Status CheckFixedSizes(const Program& program, const Machine& machine, const Frame& frame) {
  constexpr int kLayoutsOfEachWeight = 4;
  std::map<Buffer::Kind, int64_t> totals;
  for (int i = 0; i < program.buffers_size(); ++i) {
    // No symbol has a value yet, so a buffer whose size varies is empty, or has no valid shape.
    int64_t& total = totals[program.buffers(i).kind()];
    total = std::min(total + static_cast<int64_t>(frame.BytesOf(i).value_or(0)), kAbsurdBytes);
  }
  const int64_t limit = machine.memory->largest_claim();
  const auto refuse = [&](std::string_view what, int64_t bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(what, " take ", FormatByteSize(bytes),
                                                     ", and --work_memory leaves ",
                                                     FormatByteSize(limit)));
  };
  if (totals[Buffer::INPUT] > limit)
    return refuse("the tensors that the model declares", totals[Buffer::INPUT]);
  if (totals[Buffer::CONSTANT] - kLayoutsOfEachWeight * totals[Buffer::WEIGHT] > limit)
    return refuse("the constants that the model computes", totals[Buffer::CONSTANT]);
  return absl::OkStatus();
}

absl::Status AllocateConstants(const Program& program, const Machine& machine,
                               WeightReader read_weight, Initialized& result) {
  result.constants.resize(program.buffers_size());
  for (int i = 0; i < program.buffers_size(); ++i) {
    const Buffer& buffer = program.buffers(i);
    if (buffer.kind() != Buffer::WEIGHT && buffer.kind() != Buffer::CONSTANT) continue;
    LARDER_ASSIGN_OR_RETURN(const size_t bytes, result.frame.BytesOf(i));
    LARDER_ASSIGN_OR_RETURN(result.constants[i],
                            machine.Where(buffer.on_device()).context->Allocate(bytes));
    void* data = result.constants[i].data();
    result.frame.Bind(i, data, bytes);
    if (buffer.kind() == Buffer::WEIGHT) {
      const auto type = static_cast<DType>(buffer.type());
      LARDER_RETURN_IF_ERROR(
          read_weight(buffer.name(), TensorView::Contiguous(type, result.frame.ShapeOf(i), data)));
    }
  }
  return absl::OkStatus();
}

absl::Status RunInitSection(const Program& program, const Machine& machine, const Frame& frame) {
  // The steps must outlive the interpreter, whose streams wait for the steps' kernels when they are
  // destroyed.
  std::vector<PreparedStep> steps;
  LARDER_ASSIGN_OR_RETURN(Interpreter interpreter, Interpreter::Create(machine));
  for (const Instruction& instruction : program.init()) {
    const size_t position = steps.size();
    LARDER_ASSIGN_OR_RETURN(steps.emplace_back(),
                            PreparedStep::Prepare(program, instruction, position, machine, frame));
    LARDER_RETURN_IF_ERROR(interpreter.Execute(steps.back(), frame));
  }
  return interpreter.device_stream().Synchronize();
}

// Frees the constants that runs do not read, and marks the others as unchanging.
void FinishConstants(const Program& program, Initialized& result) {
  std::vector<bool> read(program.buffers_size());
  for (const Instruction& instruction : program.run()) {
    ForEachOperand(instruction, [&](const View& view, Access access) {
      if (access == Access::kRead) read[view.buffer()] = true;
    });
  }
  for (int i = 0; i < program.buffers_size(); ++i) {
    const Buffer::Kind kind = program.buffers(i).kind();
    if (kind != Buffer::WEIGHT && kind != Buffer::CONSTANT) continue;
    if (!read[i]) result.constants[i] = {};
    const absl::Span<std::byte> kept = read[i] ? result.frame.MemoryOf(i) : absl::Span<std::byte>();
    result.frame.Bind(i, kept.data(), kept.size(), /*revision=*/1);
  }
}

}  // namespace

absl::StatusOr<Initialized> Initialize(const Program& program, const Machine& machine,
                                       WeightReader read_weight) {
  LARDER_RETURN_IF_ERROR(machine.device->context->MakeCurrent());
  Initialized result{
      .frame = Frame(program), .slots = PlanMemory(program), .id_slots = PlanIdSection(program)};
  if (machine.device == machine.host) {
    result.pooling_tiles = PlanTiles(program, /*pool_in_tiles=*/true);
    result.later_tiles = PlanTiles(program, /*pool_in_tiles=*/false);
  }
  LARDER_RETURN_IF_ERROR(CheckFixedSizes(program, machine, result.frame));
  LARDER_RETURN_IF_ERROR(AllocateConstants(program, machine, read_weight, result));
  LARDER_RETURN_IF_ERROR(RunInitSection(program, machine, result.frame));
  for (const Instruction& instruction : program.run()) {
    const size_t position = result.steps.size();
    LARDER_ASSIGN_OR_RETURN(
        result.steps.emplace_back(),
        PreparedStep::Prepare(program, instruction, position, machine, result.frame));
  }
  FinishConstants(program, result);
  return result;
}

}  // namespace larder::program
