#include "device/cpu/rows/pooling.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/rows/pooling.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// Where in the task's list a bag starts. `bag` may be one past the last.
int64_t StartOf(const PoolTask& task, int64_t bag) {
  if (bag == task.bag_count) return task.rows.count;
  return task.bag_starts != nullptr ? task.bag_starts[bag]
                                    : bag * (task.rows.count / task.bag_count);
}

// The bags [first, last) of one task.
struct TaskSegment {
  const PoolTask* task = nullptr;
  int64_t first = 0;
  int64_t last = 0;
};

// Cuts a range of bags at the borders between tasks.
class TaskSegments {
 public:
  TaskSegments(absl::Span<const PoolTask> tasks, int64_t begin, int64_t end)
      : task_(tasks.data()), begin_(begin), end_(end) {}

  bool Next(TaskSegment& segment) {
    while (end_ > 0) {
      segment = {task_, std::max<int64_t>(begin_, 0), std::min(end_, task_->bag_count)};
      begin_ -= task_->bag_count;
      end_ -= task_->bag_count;
      ++task_;
      if (segment.first < segment.last) return true;
    }
    return false;
  }

 private:
  const PoolTask* task_;
  int64_t begin_;  // Both count from the first bag of `task_`.
  int64_t end_;
};

// Walks the same rows as the pooling does, a fixed distance ahead and across bags and tasks.
class Prefetcher {
 public:
  explicit Prefetcher(TaskSegments segments) : segments_(segments) {
    for (int i = 0; i < kRowsAhead; ++i) Advance();
  }

  HWY_INLINE void Advance() {
    if (next_ == end_ && !Refill()) return;
    const auto address = reinterpret_cast<uintptr_t>(RowAddress(rows_, *next_++));
    for (uintptr_t line = address & ~(kLine - 1); line < address + size_; line += kLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(line), 0, kSecondLevel);
    }
  }

 private:
  static constexpr int kRowsAhead = 48;
  // Prefetch into the L2 cache, which can have more fetches in flight than the L1 cache.
  static constexpr int kSecondLevel = 2;
  static constexpr uintptr_t kLine = 64;
  // The hardware prefetcher fetches the rest of a longer row.
  static constexpr size_t kMaxSize = 1024;

  HWY_NOINLINE bool Refill() {
    for (TaskSegment segment; next_ == end_;) {
      if (!segments_.Next(segment)) return false;
      const PoolTask& task = *segment.task;
      rows_ = task.rows;
      size_ = std::min(task.width * SizeOf(task.row_type), kMaxSize);
      next_ = rows_.indices + StartOf(task, segment.first);
      end_ = rows_.indices + StartOf(task, segment.last);
    }
    return true;
  }

  TaskSegments segments_;
  RowList rows_;
  size_t size_ = 0;
  const int64_t* next_ = nullptr;
  const int64_t* end_ = nullptr;
};

// A row may lie at any address, but Highway's partial load wants its lanes aligned.
template <typename Tag, typename Lane>
HWY_INLINE hn::Vec<Tag> LoadLanes(Tag tag, const Lane* from, int64_t count) {
  if (count >= kLanes) return hn::LoadU(tag, from);
  if (reinterpret_cast<uintptr_t>(from) % sizeof(Lane) == 0) return hn::LoadN(tag, from, count);
  Lane lanes[kLanes] = {};
  std::memcpy(lanes, static_cast<const void*>(from), count * sizeof(Lane));
  return hn::LoadU(tag, lanes);
}

HWY_INLINE Floats LoadElements(const float* from, int64_t count) {
  return LoadLanes(kFloats, from, count);
}

HWY_INLINE Floats LoadElements(const hwy::float16_t* from, int64_t count) {
  const hn::Rebind<uint16_t, FloatTag> tag;
  const auto* bits = reinterpret_cast<const uint16_t*>(from);
  return WidenFloat16(LoadLanes(tag, bits, count));
}

// The rows [begin, end) of a task's list, and where their result goes.
struct Bag {
  int64_t begin = 0;
  int64_t end = 0;
  float* output = nullptr;
};

// Pools `kVectors` vectors of `count` columns each, from `column` on, in registers.
template <typename Element, int kVectors>
HWY_INLINE void PoolColumns(const PoolTask& task, const Bag& bag, int64_t column, int64_t count,
                            Prefetcher& prefetcher) {
  const bool is_max = task.pooling == Pooling::kMax;
  Floats totals[kVectors];
  LARDER_UNROLL
  for (Floats& total : totals) total = Splat(is_max ? -kInfinity : -0.0F);
  int64_t taken = 0;
  for (int64_t i = bag.begin; i < bag.end; ++i) {
    if (column == 0) prefetcher.Advance();
    const int64_t index = task.rows.indices[i];
    if (index == kNoRow) continue;
    ++taken;
    const auto* row = reinterpret_cast<const Element*>(RowAddress(task.rows, index)) + column;
    const Floats weight = Splat(task.weights != nullptr ? task.weights[i] : 1);
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Floats values = LoadElements(row + v * kLanes, count);
      totals[v] = is_max ? MaxOrNan(totals[v], hn::Mul(values, weight))
                         : hn::MulAdd(values, weight, totals[v]);
    }
  }
  LARDER_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    Floats result = totals[v];
    if (taken == 0) {
      result = Splat(0);
    } else if (task.pooling == Pooling::kMean) {
      result = hn::Div(result, Splat(static_cast<float>(taken)));
    }
    StoreUpTo(result, bag.output + column + v * kLanes, count);
  }
}

template <typename Element>
void PoolSegment(const TaskSegment& segment, Prefetcher& prefetcher) {
  const PoolTask task = *segment.task;  // A copy, which no store to the output can change.
  const int64_t bag_size = task.rows.count / task.bag_count;
  Bag bag = {.end = StartOf(task, segment.first)};
  for (int64_t b = segment.first; b < segment.last; ++b) {
    bag = {bag.end, task.bag_starts != nullptr ? StartOf(task, b + 1) : bag.end + bag_size,
           task.output + b * task.output_stride};
    int64_t column = 0;
    for (; column + 4 * kLanes <= task.width; column += 4 * kLanes) {
      PoolColumns<Element, 4>(task, bag, column, kLanes, prefetcher);
    }
    if (column + 2 * kLanes <= task.width) {
      PoolColumns<Element, 2>(task, bag, column, kLanes, prefetcher);
      column += 2 * kLanes;
    }
    for (; column < task.width; column += kLanes) {
      PoolColumns<Element, 1>(task, bag, column, task.width - column, prefetcher);
    }
  }
}

// Handles bags of exactly one row. It copies instead of summing, because arithmetic would quieten a
// signalling NaN.
void GatherSegment(const TaskSegment& segment, Prefetcher& prefetcher) {
  const PoolTask task = *segment.task;
  for (int64_t b = segment.first; b < segment.last; ++b) {
    prefetcher.Advance();
    float* output = task.output + b * task.output_stride;
    const int64_t index = task.rows.indices[b];
    if (index == kNoRow) {
      std::fill_n(output, task.width, 0.0F);
      continue;
    }
    const auto* row = reinterpret_cast<const float*>(RowAddress(task.rows, index));
    ForEachVector(task.width, [&](int64_t i, int64_t count) HWY_ATTR {
      StoreUpTo(LoadElements(row + i, count), output + i, count);
    });
  }
}

void PoolBags(absl::Span<const PoolTask> tasks, int64_t begin, int64_t end) {
  TaskSegments segments(tasks, begin, end);
  Prefetcher prefetcher(segments);
  for (TaskSegment segment; segments.Next(segment);) {
    const PoolTask& task = *segment.task;
    if (task.row_type == DType::kFloat16) {
      PoolSegment<hwy::float16_t>(segment, prefetcher);
    } else if (task.bag_starts == nullptr && task.weights == nullptr &&
               task.rows.count == task.bag_count) {
      GatherSegment(segment, prefetcher);
    } else {
      PoolSegment<float>(segment, prefetcher);
    }
  }
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(PoolBags);

void PoolBags(absl::Span<const PoolTask> tasks, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(PoolBags)(tasks, begin, end);
}

}  // namespace larder
#endif
