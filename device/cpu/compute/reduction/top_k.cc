#include "device/cpu/compute/reduction/top_k.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// How many elements are compared with the threshold at once, by a loop that the compiler
// vectorises.
constexpr int64_t kBlock = 32;

// An element that may be among the best k. Better candidates compare lower.
struct TopKCandidate {
  friend auto operator<=>(const TopKCandidate&, const TopKCandidate&) = default;

  int64_t rank;
  int64_t position;
};

using Candidates = absl::InlinedVector<TopKCandidate, 512>;

template <bool kSmallest, typename T>
int64_t RankOf(T x) {
  if (IsNan(x)) return std::numeric_limits<int64_t>::min();
  int64_t ascending = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<int64_t>(static_cast<double>(x));
    ascending = bits < 0 ? std::numeric_limits<int64_t>::min() - bits : bits;
  } else {
    ascending = x;
  }
  return kSmallest ? ascending : ~ascending;
}

// Whether `x` is better than `threshold`. Also true if either is NaN.
template <bool kSmallest, typename T>
bool MayBeat(T x, T threshold) {
  return kSmallest ? !(x >= threshold) : !(x <= threshold);
}

template <bool kSmallest, typename T>
bool AnyMayBeat(const T* block, T threshold) {
  int count = 0;
  for (int64_t i = 0; i < kBlock; ++i) count += MayBeat<kSmallest>(block[i], threshold) ? 1 : 0;
  return count > 0;
}

// Keeps only the best k candidates, with the worst of them in the last position.
void KeepBest(Candidates& candidates, int64_t k) {
  std::ranges::nth_element(candidates, candidates.begin() + k - 1);
  candidates.resize(k);
}

// The k-th best element so far is a threshold that few later elements beat. The elements that do
// are collected, and the threshold is tightened whenever enough have been collected to pay for a
// selection. So a line takes linear time, whatever the order of its elements.
template <bool kSmallest, typename T>
void FindBest(const T* line, int64_t length, int64_t stride, int64_t k, Candidates& best) {
  const int64_t capacity = k + std::max(k, kBlock);
  const auto add = [&](int64_t j) { best.push_back({RankOf<kSmallest>(line[j * stride]), j}); };
  best.clear();
  int64_t j = 0;
  for (; j < std::min(length, capacity); ++j) add(j);
  while (j < length) {
    KeepBest(best, k);
    const T threshold = line[best.back().position * stride];
    while (j < length && std::ssize(best) < capacity) {
      const int64_t end = std::min(j + kBlock, length);
      if (stride == 1 && end - j == kBlock && !AnyMayBeat<kSmallest>(line + j, threshold)) j = end;
      for (; j < end; ++j) {
        if (MayBeat<kSmallest>(line[j * stride], threshold)) add(j);
      }
    }
  }
  KeepBest(best, k);
  std::ranges::sort(best);
}

class TopKKernel final : public CpuKernel {
 public:
  TopKKernel(const TopKSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    constexpr int64_t kCandidateCost = 256;
    const TensorView& x = inputs[0];
    const int64_t cost = x.sizes[1] + output.sizes[1] * kCandidateCost;
    ForRanges(pool(), x.sizes[0] * x.sizes[2], cost, [&](int64_t begin, int64_t end) {
      Candidates best;
      for (int64_t line = begin; line < end; ++line) {
        RunLine(x, output, line / x.sizes[2], line % x.sizes[2], best);
      }
    });
    return absl::OkStatus();
  }

  void RunLine(const TensorView& x, const TensorView& output, int64_t outer, int64_t inner,
               Candidates& best) const {
    const int64_t k = output.sizes[1];
    VisitComputeType(spec_.type, [&]<typename T>(T) {
      const T* line = static_cast<const T*>(x.data) + outer * x.strides[0] + inner * x.strides[2];
      const auto find = spec_.smallest ? FindBest<true, T> : FindBest<false, T>;
      find(line, x.sizes[1], x.strides[1], k, best);
    });
    int64_t* positions =
        static_cast<int64_t*>(output.data) + outer * output.strides[0] + inner * output.strides[2];
    for (int64_t i = 0; i < k; ++i) positions[i * output.strides[1]] = best[i].position;
  }

  const TopKSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const TopKSpec& spec, ThreadPool& pool) {
  return std::make_unique<TopKKernel>(spec, pool);
}

}  // namespace larder
