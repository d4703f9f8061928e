#include "flow/program/memory_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <set>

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

struct SizedSlot {
  friend auto operator<=>(const SizedSlot&, const SizedSlot&) = default;

  double bytes = 0;
  size_t index = 0;
};

// Removes and returns the slot whose size is nearest to `bytes`, and the earliest of several such.
std::optional<SizedSlot> TakeNearest(double bytes, std::set<SizedSlot>& slots) {
  if (slots.empty()) return std::nullopt;
  auto best = slots.lower_bound({.bytes = bytes});
  if (best != slots.begin()) {
    const auto smaller = slots.lower_bound({.bytes = std::prev(best)->bytes});
    const auto misfit = [&](const SizedSlot& slot) {
      return SizedSlot{std::abs(slot.bytes - bytes), slot.index};
    };
    if (best == slots.end() || misfit(*smaller) < misfit(*best)) best = smaller;
  }
  return slots.extract(best).value();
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

  std::vector<MemorySlot> slots;
  std::array<std::set<SizedSlot>, 2> free;  // On the host, and on the device.
  std::multimap<int, SizedSlot> busy;       // By the last step that uses the slot.
  for (const Lifetime& lifetime : lifetimes) {
    for (; !busy.empty() && busy.begin()->first < lifetime.first; busy.erase(busy.begin())) {
      const SizedSlot slot = busy.begin()->second;
      free[slots[slot.index].on_device ? 1 : 0].insert(slot);
    }
    const Buffer& buffer = program.buffers(lifetime.buffer);
    const double bytes = BytesOf(buffer, sizes);
    const SizedSlot slot = TakeNearest(bytes, free[buffer.on_device() ? 1 : 0])
                               .value_or(SizedSlot{.index = slots.size()});
    if (slot.index == slots.size()) slots.push_back({.on_device = buffer.on_device()});
    slots[slot.index].buffers.push_back(lifetime.buffer);
    busy.emplace(lifetime.last, SizedSlot{std::max(slot.bytes, bytes), slot.index});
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
