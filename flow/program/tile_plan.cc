#include "flow/program/tile_plan.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "device/dtype.h"
#include "flow/program/operands.h"
#include "flow/program/sizes.h"

namespace larder::program {
namespace {

using RowSizes = absl::Span<const int64_t>;

std::vector<bool> SizesThatDependOn(uint32_t symbol, const Program& program) {
  std::vector<bool> depends;
  for (const Size& size : program.sizes()) {
    const bool leaf = size.kind() == Size::CONSTANT || size.kind() == Size::SYMBOL;
    depends.push_back(leaf ? depends.size() == symbol
                           : depends[size.left()] || depends[size.right()]);
  }
  return depends;
}

int64_t CountVaryingAxes(const Buffer& buffer, const TilePlan& plan) {
  return std::ranges::count_if(buffer.shape(), [&](uint32_t size) { return plan.varies[size]; });
}

// Whether each range of input rows has a range of the buffer's bytes to itself.
bool IsDivisible(const Buffer& buffer, const TilePlan& plan) {
  return CountVaryingAxes(buffer, plan) == 1 && plan.varies[buffer.shape(0)];
}

double ElementSizeOf(const Buffer& buffer) {
  return static_cast<double>(SizeOf(static_cast<DType>(buffer.type())));
}

// Adds the distinct bytes of an operand to the weights or to the traffic.
void AddOperand(const Program& program, const TilePlan& plan, RowSizes sizes, const Kernel& kernel,
                const View& view, StepLoad& load) {
  double bytes = ElementSizeOf(program.buffers(static_cast<int>(view.buffer())));
  bool has_rows = false;
  for (int axis = 0; axis < view.shape_size(); ++axis) {
    const uint32_t stride = view.strides(axis);
    if (sizes[stride] == 0 && !plan.varies[stride]) continue;
    bytes *= static_cast<double>(std::max<int64_t>(sizes[view.shape(axis)], 0));
    has_rows |= plan.varies[view.shape(axis)];
  }
  if (has_rows) {
    load.traffic += bytes;
  } else if (kernel.kind() != Kernel::GATHER) {  // A gather reads only what it picks.
    load.weights += bytes;
  }
}

// A recurrent layer reads its weights at each of its time steps, though at a fraction of the cost
// of the first.
double RereadsOf(const Instruction& recurrent, RowSizes sizes) {
  constexpr double kCostOfRereading = 0.25;
  const auto& inputs = recurrent.launch().inputs();
  if (inputs.empty() || inputs[0].shape_size() < 2) return 1;
  return std::max(kCostOfRereading * static_cast<double>(sizes[inputs[0].shape(1)]), 1.0);
}

std::vector<StepLoad> MeasureSteps(const Program& program, const TilePlan& plan, RowSizes sizes) {
  const int first_step = static_cast<int>(program.row_wise().first_instruction());
  std::vector<StepLoad> loads(program.run_size() - first_step, {.steps = 1});
  // By how much the bytes in use, and the number of indivisible buffers among them, change before
  // each step and after it.
  struct Change {
    double bytes = 0;
    int indivisible = 0;
  };
  std::vector<Change> born(program.run_size() + 1);
  std::vector<Change> dead(program.run_size() + 1);
  for (const Lifetime& lifetime : plan.lifetimes) {
    const Buffer& buffer = program.buffers(lifetime.buffer);
    double bytes = CountVaryingAxes(buffer, plan) > 0 ? ElementSizeOf(buffer) : 0;
    for (const uint32_t size : buffer.shape())
      bytes *= static_cast<double>(std::max<int64_t>(sizes[size], 0));
    for (Change* change : {&born[lifetime.first], &dead[lifetime.last]}) {
      change->bytes += bytes;
      change->indivisible += IsDivisible(buffer, plan) ? 0 : 1;
    }
  }
  Change live;
  for (int step = first_step; step < program.run_size(); ++step) {
    StepLoad& load = loads[step - first_step];
    const Kernel& kernel = program.run(step).launch().kernel();
    ForEachOperand(program.run(step), [&](const View& view, Access /*access*/) {
      AddOperand(program, plan, sizes, kernel, view, load);
    });
    if (kernel.kind() == Kernel::RECURRENT) load.weights *= RereadsOf(program.run(step), sizes);
    load.handed_in = live.indivisible > 0 ? std::numeric_limits<double>::infinity() : live.bytes;
    load.held = live.bytes + born[step].bytes;
    live = {load.held - dead[step].bytes,
            live.indivisible + born[step].indivisible - dead[step].indivisible};
  }
  return loads;
}

class TilePlanner {
 public:
  explicit TilePlanner(const Program& program)
      : program_(program),
        first_step_(static_cast<int>(program.row_wise().first_instruction())),
        plan_{.rows = program.row_wise().rows(),
              .varies = SizesThatDependOn(program.row_wise().rows(), program)},
        uses_(program.buffers_size()) {}

  std::optional<TilePlan> Plan(bool pool_in_tiles) && {
    NoteUses(pool_in_tiles);
    if (!PlanBatch()) return std::nullopt;
    CutSegments();
    AssignLookups();
    AssignBuffers();
    return std::move(plan_);
  }

 private:
  static constexpr int kNone = -1;

  struct Use {
    bool by_batch = false;
    bool pooled_in_tiles = false;
    bool written_by_tiles = false;
    // The first and the last of the row-wise steps that use the buffer.
    int first = kNone;
    int last = kNone;
  };

  // Also decides which lookups the tiles pool.
  void NoteUses(bool pool_in_tiles) {
    int last_stage = kNone;
    for (int step = 0; step < first_step_; ++step) {
      if (program_.run(step).has_lookups()) last_stage = step;
    }
    std::set<uint32_t> measured;
    for (int step = 0; step < program_.run_size(); ++step) {
      ForEachOperand(program_.run(step), [&](const View& view, Access access) {
        Use& use = uses_[view.buffer()];
        bool pools_in_tile = false;
        if (step == last_stage && access == Access::kWrite) {
          pools_in_tile = pool_in_tiles && plan_.varies[view.shape(0)];
          plan_.pooled_in_tiles.push_back(pools_in_tile);
          pooled_buffers_.push_back(static_cast<int>(view.buffer()));
        }
        use.pooled_in_tiles |= pools_in_tile;
        use.by_batch |= step < first_step_ && !pools_in_tile;
        use.written_by_tiles |= pools_in_tile || (step >= first_step_ && access == Access::kWrite);
        if (step < first_step_) return;
        if (use.first == kNone) use.first = step;
        use.last = step;
        measured.insert(view.shape().begin(), view.shape().end());
      });
    }
    plan_.measured_sizes.assign(measured.begin(), measured.end());
    for (Use& use : uses_) {
      if (use.pooled_in_tiles && use.first == kNone) use.first = use.last = first_step_;
    }
  }

  // Finds the buffers that hold the whole batch. False if bands cannot share one of them.
  bool PlanBatch() {
    for (int i = 0; i < program_.buffers_size(); ++i) {
      const Buffer& buffer = program_.buffers(i);
      const Use& use = uses_[i];
      if (buffer.on_device()) return false;
      if (buffer.kind() == Buffer::WEIGHT || buffer.kind() == Buffer::CONSTANT) continue;
      const bool is_scratch = buffer.kind() == Buffer::SCRATCH;
      if (is_scratch && use.by_batch) plan_.batch_slots.push_back({.buffers = {i}});
      if (use.first == kNone) continue;
      if (is_scratch && !use.by_batch) {
        plan_.lifetimes.push_back({i, use.first, use.last});
      } else if (IsDivisible(buffer, plan_)) {
        plan_.band.divided.push_back(i);
      } else if (CountVaryingAxes(buffer, plan_) == 0 && !use.written_by_tiles) {
        plan_.band.undivided.push_back(i);
      } else {
        return false;
      }
    }
    return true;
  }

  void CutSegments() {
    std::vector<int64_t> sizes = TypicalSizes(program_);
    sizes[plan_.rows] = 1;
    EvaluateSizes(program_, absl::MakeSpan(sizes));
    const std::vector<int> bounds = ChooseSegments(MeasureSteps(program_, plan_, sizes));
    for (size_t i = 0; i + 1 < bounds.size(); ++i) {
      plan_.segments.push_back(
          {.first_step = first_step_ + bounds[i], .end_step = first_step_ + bounds[i + 1]});
    }
  }

  int SegmentOf(int step) const {
    const auto after = std::ranges::upper_bound(plan_.segments, step, {}, &Segment::first_step);
    return static_cast<int>(after - plan_.segments.begin()) - 1;
  }

  // A lookup is pooled by the first segment that uses its buffer.
  void AssignLookups() {
    for (size_t i = 0; i < pooled_buffers_.size(); ++i) {
      if (!plan_.pooled_in_tiles[i]) continue;
      std::vector<bool>& pools = plan_.segments[SegmentOf(uses_[pooled_buffers_[i]].first)].pools;
      pools.resize(pooled_buffers_.size());
      pools[i] = true;
    }
  }

  void ShareWithTiles(int buffer, std::vector<int> PartBuffers::* list) {
    for (int i = SegmentOf(uses_[buffer].first); i <= SegmentOf(uses_[buffer].last); ++i) {
      (plan_.segments[i].tile.*list).push_back(buffer);
    }
  }

  // A buffer that only one segment uses belongs to that segment's tiles, and the others belong to
  // the band. A band's buffer is in use throughout its first and last segments, since those run
  // their steps again for each tile.
  void AssignBuffers() {
    for (const int buffer : plan_.band.divided) ShareWithTiles(buffer, &PartBuffers::divided);
    for (const int buffer : plan_.band.undivided) ShareWithTiles(buffer, &PartBuffers::undivided);
    std::vector<Lifetime> of_band;
    std::vector<std::vector<Lifetime>> of_tiles(plan_.segments.size());
    for (Lifetime lifetime : plan_.lifetimes) {
      const int first = SegmentOf(lifetime.first);
      const int last = SegmentOf(lifetime.last);
      if (first != last) {
        of_band.push_back({lifetime.buffer, first, last});
        ShareWithTiles(lifetime.buffer, &PartBuffers::divided);
        continue;
      }
      if (uses_[lifetime.buffer].pooled_in_tiles) lifetime.first = plan_.segments[first].first_step;
      of_tiles[first].push_back(lifetime);
    }
    plan_.band.slots = AssignSlots(program_, std::move(of_band));
    for (size_t i = 0; i < of_tiles.size(); ++i) {
      plan_.segments[i].tile.slots = AssignSlots(program_, std::move(of_tiles[i]));
    }
  }

  const Program& program_;
  const int first_step_;
  TilePlan plan_;
  std::vector<Use> uses_;
  std::vector<int> pooled_buffers_;  // For each lookup of the last stage.
};

}  // namespace

std::optional<TilePlan> PlanTiles(const Program& program, bool pool_in_tiles) {
  if (!program.has_row_wise()) return std::nullopt;
  return TilePlanner(program).Plan(pool_in_tiles);
}

std::vector<StepLoad> MeasureSegments(const Program& program, const TilePlan& plan,
                                      absl::Span<const int64_t> row_sizes) {
  const std::vector<StepLoad> steps = MeasureSteps(program, plan, row_sizes);
  std::vector<StepLoad> loads;
  for (const Segment& segment : plan.segments) {
    StepLoad& load = loads.emplace_back();
    for (int step = segment.first_step; step < segment.end_step; ++step) {
      load += steps[step - plan.first_step()];
    }
  }
  return loads;
}

}  // namespace larder::program
