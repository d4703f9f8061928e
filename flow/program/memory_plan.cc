#include "flow/program/memory_plan.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "device/dtype.h"
#include "flow/program/operands.h"
#include "flow/program/sizes.h"

namespace larder::program {
namespace {

// The lifetimes of the scratch buffers.
std::vector<Lifetime> LifetimesOf(const Program& program) {
  std::vector<Lifetime> lifetimes(program.buffers_size(),
                                  {.first = std::numeric_limits<int>::max(), .last = -1});
  for (int step = 0; step < program.run_size(); ++step) {
    const Instruction& instruction = program.run(step);
    ForEachOperand(instruction, [&](const View& view, Access access) {
      const auto buffer = static_cast<int>(view.buffer());
      // The host runs ahead of the device, which may read its memory until the run ends.
      const bool read_late = access == Access::kRead && !program.buffers(buffer).on_device() &&
                             (instruction.has_transfer() || instruction.has_lookups());
      Lifetime& lifetime = lifetimes[buffer];
      lifetime = {buffer, std::min(lifetime.first, step),
                  std::max(lifetime.last, read_late ? program.run_size() : step)};
    });
  }
  std::erase_if(lifetimes, [&](const Lifetime& lifetime) {
    return lifetime.last < 0 || program.buffers(lifetime.buffer).kind() != Buffer::SCRATCH;
  });
  return lifetimes;
}

double BytesOf(const Buffer& buffer, const std::vector<int64_t>& sizes) {
  auto bytes = static_cast<double>(SizeOf(static_cast<DType>(buffer.type())));
  for (const uint32_t size : buffer.shape()) bytes *= static_cast<double>(sizes[size]);
  return bytes;
}

}  // namespace

std::vector<int64_t> TypicalSizes(const Program& program) {
  constexpr int64_t kTypicalAxis = 64;
  std::vector<int64_t> sizes(program.sizes_size(), kTypicalAxis);
  EvaluateSizes(program, absl::MakeSpan(sizes));
  return sizes;
}

// Buffers of similar size share a slot.
std::vector<MemorySlot> AssignSlots(const Program& program, std::vector<Lifetime> lifetimes) {
  const std::vector<int64_t> sizes = TypicalSizes(program);
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);

  struct Use {
    double bytes = 0;
    int until = 0;
  };
  std::vector<MemorySlot> slots;
  std::vector<Use> uses;
  for (const Lifetime& lifetime : lifetimes) {
    const Buffer& buffer = program.buffers(lifetime.buffer);
    const double bytes = BytesOf(buffer, sizes);
    const auto misfit = [&](size_t slot) { return std::abs(uses[slot].bytes - bytes); };
    size_t best = slots.size();
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      const bool free =
          slots[slot].on_device == buffer.on_device() && uses[slot].until < lifetime.first;
      if (free && (best == slots.size() || misfit(slot) < misfit(best))) best = slot;
    }
    if (best == slots.size()) {
      slots.push_back({.on_device = buffer.on_device()});
      uses.emplace_back();
    }
    slots[best].buffers.push_back(lifetime.buffer);
    uses[best] = {std::max(uses[best].bytes, bytes), lifetime.last};
  }
  return slots;
}

std::vector<MemorySlot> PlanMemory(const Program& program) {
  return AssignSlots(program, LifetimesOf(program));
}

std::vector<MemorySlot> PlanIdSection(const Program& program) {
  std::vector<bool> written(program.buffers_size());
  for (const Instruction& instruction : program.run()) {
    if (instruction.has_lookups()) break;
    ForEachOperand(instruction, [&](const View& view, Access access) {
      if (access == Access::kWrite) written[view.buffer()] = true;
    });
  }
  std::vector<MemorySlot> slots;
  for (int i = 0; i < program.buffers_size(); ++i) {
    if (written[i] && !program.buffers(i).on_device()) slots.push_back({.buffers = {i}});
  }
  return slots;
}

}  // namespace larder::program
