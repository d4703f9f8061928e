#include "flow/program/tile_plan.h"

#include <algorithm>

#include "flow/program/operands.h"

namespace larder::program {
namespace {

struct Use {
  bool by_batch = false;
  bool by_tiles = false;
  bool written_by_tiles = false;
};

std::vector<bool> SizesThatDependOn(uint32_t symbol, const Program& program) {
  std::vector<bool> depends;
  for (const Size& size : program.sizes()) {
    const bool leaf = size.kind() == Size::CONSTANT || size.kind() == Size::SYMBOL;
    depends.push_back(leaf ? depends.size() == symbol
                           : depends[size.left()] || depends[size.right()]);
  }
  return depends;
}

// Also decides which lookups the tiles pool.
std::vector<Use> UsesOf(const Program& program, const std::vector<bool>& varies, bool pool_in_tiles,
                        TilePlan& plan) {
  int last_stage = -1;
  for (int step = 0; step < plan.first_step; ++step) {
    if (program.run(step).has_lookups()) last_stage = step;
  }
  std::vector<Use> uses(program.buffers_size());
  const auto note = [&](const View& view, Access access, bool in_tile) {
    Use& use = uses[view.buffer()];
    (in_tile ? use.by_tiles : use.by_batch) = true;
    use.written_by_tiles |= in_tile && access == Access::kWrite;
  };
  for (int step = 0; step < program.run_size(); ++step) {
    ForEachOperand(program.run(step), [&](const View& view, Access access) {
      const bool pools = step == last_stage && access == Access::kWrite;
      if (pools) plan.pooled_in_tiles.push_back(pool_in_tiles && varies[view.shape(0)]);
      note(view, access, pools ? plan.pooled_in_tiles.back() : step >= plan.first_step);
    });
  }
  return uses;
}

}  // namespace

std::optional<TilePlan> PlanTiles(const Program& program, const std::vector<MemorySlot>& slots,
                                  bool pool_in_tiles) {
  if (!program.has_row_wise()) return std::nullopt;
  TilePlan plan{.rows = program.row_wise().rows(),
                .first_step = static_cast<int>(program.row_wise().first_instruction())};
  const std::vector<bool> varies = SizesThatDependOn(plan.rows, program);
  const std::vector<Use> uses = UsesOf(program, varies, pool_in_tiles, plan);

  for (int i = 0; i < program.buffers_size(); ++i) {
    const Buffer& buffer = program.buffers(i);
    if (buffer.on_device()) return std::nullopt;
    if (buffer.kind() == Buffer::WEIGHT || buffer.kind() == Buffer::CONSTANT) continue;
    if (buffer.kind() == Buffer::SCRATCH) {
      if (!uses[i].by_batch) continue;
      plan.batch_slots.push_back({.buffers = {i}});
    }
    if (!uses[i].by_tiles) continue;
    const auto varying =
        std::ranges::count_if(buffer.shape(), [&](auto size) { return varies[size]; });
    if (varying == 1 && varies[buffer.shape(0)]) {
      plan.divided.push_back(i);
    } else if (varying == 0 && !uses[i].written_by_tiles) {
      plan.undivided.push_back(i);
    } else {
      return std::nullopt;
    }
  }
  plan.tile_slots = slots;
  for (MemorySlot& slot : plan.tile_slots) {
    std::erase_if(slot.buffers, [&](int buffer) { return uses[buffer].by_batch; });
  }
  return plan;
}

}  // namespace larder::program
