// The CUDA kernels that work along the middle axis of x[outer, n, inner]: reductions, top-k,
// softmax, normalisation, cumulative sums and scatter. A "line" is the n elements at one (outer,
// inner).

#ifndef LARDER_DEVICE_CUDA_KERNELS_LINES_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_LINES_CUH_

#include "device/cuda/kernels/team.cuh"

namespace larder::cuda {

template <typename T, bool kMean>
__device__ void SumLines(const LineArguments& arguments) {
  for (TeamMember<T> member(arguments); !member.done(); member.Next()) {
    const auto sum = member.Sum([](T x) { return x; });
    member.StoreResult(
        0, static_cast<T>(kMean && arguments.length > 0 ? sum / arguments.length : sum));
  }
}

// `combine` works in the type of `identity`.
template <typename T, typename Total, typename Combine>
__device__ void FoldLines(const LineArguments& arguments, Total identity, Combine combine) {
  for (TeamMember<T> member(arguments); !member.done(); member.Next()) {
    Total total = identity;
    member.ForEach([&](T x, Int) { total = combine(total, static_cast<Total>(x)); });
    member.StoreResult(0, static_cast<T>(member.AllReduce(total, combine)));
  }
}

template <typename T>
__device__ void MultiplyLines(const LineArguments& arguments) {
  FoldLines<T>(arguments, Summable(T{1}), [](auto a, auto b) { return Mul(a, b); });
}

// The unary plus promotes a Bool to int, because a warp shuffle cannot exchange single bytes.

template <typename T>
__device__ void MaxOfLines(const LineArguments& arguments) {
  FoldLines<T>(arguments, +Lowest<T>(), [](auto a, auto b) { return Max(a, b); });
}

template <typename T>
__device__ void MinOfLines(const LineArguments& arguments) {
  FoldLines<T>(arguments, kIsSame<T, Bool> ? 1 : Highest<T>(),
               [](auto a, auto b) { return Min(a, b); });
}

// Whether `a` is better than `b`. NaN is best of all, and an empty candidate is worst.
template <bool kSmallest, bool kLater, typename T>
__device__ bool Beats(const Candidate<T>& a, const Candidate<T>& b) {
  if (a.position < 0 || b.position < 0) return a.position > b.position;
  if (IsNan(a.value) != IsNan(b.value)) return IsNan(a.value);
  if (a.value < b.value || b.value < a.value) return (a.value < b.value) == kSmallest;
  return kLater ? a.position > b.position : a.position < b.position;
}

// Writes the positions of each line's best elements, best first. Each team member holds its best
// element that is not yet written, and searches again only after that element has been written.
template <typename T, bool kSmallest, bool kLater>
__device__ void RankLines(const LineArguments& arguments) {
  using Entry = Candidate<decltype(+T{})>;
  const auto better = [](Entry a, Entry b) { return Beats<kSmallest, kLater>(b, a) ? b : a; };
  for (TeamMember<T, Int> member(arguments); !member.done(); member.Next()) {
    Entry mine = {0, -1};
    Entry winner = mine;
    for (Int rank = 0; rank < arguments.output_length; ++rank) {
      if (mine.position == winner.position) {
        mine.position = -1;
        member.ForEach([&](T x, Int position) {
          const Entry entry = {x, position};
          if (rank == 0 || Beats<kSmallest, kLater>(winner, entry)) mine = better(mine, entry);
        });
      }
      winner = member.AllReduce(mine, better);
      member.StoreResult(rank, winner.position);
    }
  }
}

template <bool kLog>
__device__ void SoftmaxOfLines(const LineArguments& arguments) {
  for (TeamMember<float> member(arguments); !member.done(); member.Next()) {
    float top = Lowest<float>();
    member.ForEach([&](float x, Int) { top = Max(top, x); });
    top = member.AllReduce(top, [](float a, float b) { return Max(a, b); });
    const auto sum = static_cast<float>(member.Sum([&](float x) { return exp(x - top); }));
    const float log_of_sum = log(sum);
    member.Transform([&](float x) { return kLog ? x - top - log_of_sum : exp(x - top) / sum; });
  }
}

__device__ inline void NormalizeLines(const LineArguments& arguments) {
  for (TeamMember<float> member(arguments); !member.done(); member.Next()) {
    // The mean is split into two floats, which keeps its precision without a float64 subtraction
    // for each element.
    const double mean = member.Sum([](float x) { return x; }) / arguments.length;
    const auto high = static_cast<float>(mean);
    const auto low = static_cast<float>(mean - high);
    const auto centre = [&](float x) { return x - high - low; };
    const double squares = member.Sum([&](float x) { return centre(x) * centre(x); });
    const float scale =
        1 / sqrt(static_cast<float>(squares / arguments.length) + arguments.epsilon);
    member.Transform([&](float x) { return centre(x) * scale; });
  }
}

template <typename T>
__device__ void AccumulateLines(const LineArguments& arguments) {
  using Total = decltype(Summable(T{}));
  for (TeamMember<T> member(arguments); !member.done(); member.Next()) {
    Total carry = 0;
    for (Int start = 0; start < arguments.length; start += member.gap()) {
      Quad<T> quad = member.Load(start + member.first());
      Total total = 0;
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) total = Add(total, Summable(quad[i]));
      Total running = carry;
      for (int bit = member.first_bit(); bit < member.end_bit(); bit *= 2) {
        const Total other = Exchange(total, bit);
        if ((threadIdx.x & bit) != 0) running = Add(running, other);
        total = Add(total, other);
      }
      carry = Add(carry, total);
#pragma unroll
      for (int i = 0; i < kQuadSize; ++i) {
        running = Add(running, Summable(quad[i]));
        quad[i] = static_cast<T>(running);
      }
      member.Store(start + member.first(), quad);
    }
  }
}

// One thread applies a line's updates in turn, which fixes their order without atomics.
template <typename T, typename Combine>
__device__ void ScatterIntoLines(const ScatterArguments& arguments, Combine combine) {
  const Int size = arguments.axis_size;
  for (Int line = ThreadInGrid(); line < arguments.line_count; line += ThreadsInGrid()) {
    const DeviceAddress output = StartOf<T>(arguments.output, line, arguments.inner);
    const DeviceAddress indices = StartOf<Int>(arguments.indices, line, arguments.inner);
    const DeviceAddress updates = StartOf<T>(arguments.updates, line, arguments.inner);
    for (Int j = 0; j < arguments.update_count; ++j) {
      const Int index = At<Int>(indices, j * arguments.indices.stride);
      if (!IsInAxis(index, size)) {
        return Fail(arguments.failure, line, Failure::Cause::kBadIndex, index, size);
      }
      T& cell = At<T>(output, WrapIndex(index, size) * arguments.output.stride);
      cell = combine(cell, At<T>(updates, j * arguments.updates.stride));
    }
  }
}

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_LINES_CUH_
