#include "device/cpu/rows/pooling.h"

#include <algorithm>
#include <limits>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/rows/pooling.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/rows/row_decoders_inl.h"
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
    // How many lines a row touches may depend on its address, but no branch should.
    for (size_t offset = 0; offset < size_; offset += kLine) Fetch(address + offset);
    Fetch(address + size_ - 1);
  }

 private:
  static constexpr int kRowsAhead = 48;
  // Prefetch into the L2 cache, which can have more fetches in flight than the L1 cache.
  static constexpr int kSecondLevel = 2;
  static constexpr uintptr_t kLine = 64;
  // The hardware prefetcher fetches the rest of a longer row.
  static constexpr size_t kMaxSize = 1024;

  static HWY_INLINE void Fetch(uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kSecondLevel);
  }

  HWY_NOINLINE bool Refill() {
    for (TaskSegment segment; next_ == end_;) {
      if (!segments_.Next(segment)) return false;
      const PoolTask& task = *segment.task;
      rows_ = task.rows;
      size_ = std::min(task.row_type.RowSize(task.width), kMaxSize);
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

// The rows [begin, end) of a task's list, and where their result goes.
struct Bag {
  int64_t begin = 0;
  int64_t end = 0;
  float* output = nullptr;
};

// Pools `kVectors` vectors of `count` columns each, from `column` on, in registers.
template <int kVectors, typename Decoder>
HWY_INLINE void PoolColumns(const PoolTask& task, const Decoder& decoder, const Bag& bag,
                            int64_t column, int64_t count, Prefetcher& prefetcher) {
  const bool is_max = task.pooling == Pooling::kMax;
  Floats totals[kVectors];
  LARDER_UNROLL
  for (Floats& total : totals) total = Splat(is_max ? -kInfinity : -0.0F);
  const auto columns = decoder.template ColumnsFrom<kVectors>(column);
  int64_t taken = 0;
  for (int64_t i = bag.begin; i < bag.end; ++i) {
    if (column == 0) prefetcher.Advance();
    const int64_t index = task.rows.indices[i];
    if (index == kNoRow) continue;
    ++taken;
    const std::byte* const row = RowAddress(task.rows, index);
    const Floats weight = Splat(task.weights != nullptr ? task.weights[i] : 1);
    if (is_max) {
      decoder.Decode(row, columns, count, weight, [&](int v, Floats a, Floats b) HWY_ATTR {
        totals[v] = MaxOrNan(totals[v], hn::Mul(a, b));
      });
    } else {
      decoder.Decode(row, columns, count, weight, [&](int v, Floats a, Floats b) HWY_ATTR {
        totals[v] = hn::MulAdd(a, b, totals[v]);
      });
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

template <typename Decoder>
HWY_NOINLINE HWY_FLATTEN void PoolSegment(const TaskSegment& segment, Prefetcher& prefetcher) {
  const PoolTask task = *segment.task;  // A copy, which no store to the output can change.
  const Decoder decoder(task.row_type, task.width);
  const int64_t bag_size = task.rows.count / task.bag_count;
  Bag bag = {.end = StartOf(task, segment.first)};
  for (int64_t b = segment.first; b < segment.last; ++b) {
    bag = {bag.end, task.bag_starts != nullptr ? StartOf(task, b + 1) : bag.end + bag_size,
           static_cast<float*>(task.output) + b * task.output_stride};
    int64_t column = 0;
    for (; column + 8 * kLanes <= task.width; column += 8 * kLanes) {
      PoolColumns<8>(task, decoder, bag, column, kLanes, prefetcher);
    }
    if (column + 4 * kLanes <= task.width) {
      PoolColumns<4>(task, decoder, bag, column, kLanes, prefetcher);
      column += 4 * kLanes;
    }
    if (column + 2 * kLanes <= task.width) {
      PoolColumns<2>(task, decoder, bag, column, kLanes, prefetcher);
      column += 2 * kLanes;
    }
    for (; column < task.width; column += kLanes) {
      PoolColumns<1>(task, decoder, bag, column, task.width - column, prefetcher);
    }
  }
}

// Handles bags of exactly one row. It copies instead of summing, because arithmetic would quieten a
// signalling NaN.
void GatherSegment(const TaskSegment& segment, Prefetcher& prefetcher) {
  const PoolTask task = *segment.task;
  for (int64_t b = segment.first; b < segment.last; ++b) {
    prefetcher.Advance();
    float* output = static_cast<float*>(task.output) + b * task.output_stride;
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

// Handles the formats that cannot be pooled.
void CopySegment(const TaskSegment& segment, Prefetcher& prefetcher) {
  const PoolTask task = *segment.task;
  const auto element_size = static_cast<int64_t>(SizeOf(task.row_type.value_type()));
  for (int64_t b = segment.first; b < segment.last; ++b) {
    prefetcher.Advance();
    std::copy_n(RowAddress(task.rows, task.rows.indices[b]), task.width * element_size,
                static_cast<std::byte*>(task.output) + b * task.output_stride * element_size);
  }
}

using SegmentLoop = void (*)(const TaskSegment&, Prefetcher&);

SegmentLoop LoopFor(const PoolTask& task) {
  if (const Quantization* form = task.row_type.quantization()) {
    if (form->LayoutOf(task.width).blocks > 1) {
      return form->bits == 8 ? PoolSegment<QuantizedDecoder<8, true>>
                             : PoolSegment<QuantizedDecoder<4, true>>;
    }
    return form->bits == 8 ? PoolSegment<QuantizedDecoder<8, false>>
                           : PoolSegment<QuantizedDecoder<4, false>>;
  }
  if (!task.row_type.can_pool()) return CopySegment;
  if (task.row_type == DType::kFloat16) return PoolSegment<FloatDecoder<hwy::float16_t>>;
  if (task.row_type == DType::kBfloat16) return PoolSegment<FloatDecoder<hwy::bfloat16_t>>;
  const bool only_gathers =
      task.bag_starts == nullptr && task.weights == nullptr && task.rows.count == task.bag_count;
  return only_gathers ? GatherSegment : PoolSegment<FloatDecoder<float>>;
}

void PoolBags(absl::Span<const PoolTask> tasks, int64_t begin, int64_t end) {
  TaskSegments segments(tasks, begin, end);
  Prefetcher prefetcher(segments);
  for (TaskSegment segment; segments.Next(segment);) {
    const SegmentLoop loop = LoopFor(*segment.task);
    loop(segment, prefetcher);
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
