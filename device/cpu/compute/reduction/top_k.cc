#include "device/cpu/compute/reduction/top_k.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/reduction/float_filter.h"
#include "device/cpu/compute/reduction/shortlist.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

template <bool kSmallest, typename T, typename Key>
void OfferStridedLine(const T* line, int64_t length, int64_t stride, Shortlist<T, Key>& list) {
  constexpr int64_t kBlock = Shortlist<T, Key>::kBlock;
  const auto oriented = [](T x) { return kSmallest ? Shortlist<T, Key>::Reversed(x) : x; };
  for (int64_t begin = 0; begin < length; begin += kBlock) {
    const int64_t end = std::min(begin + kBlock, length);
    const T threshold = list.threshold();
    const bool takes_all = !list.has_threshold();
    if (stride == 1 && end - begin == kBlock && !takes_all) {
      // The compiler vectorises this loop.
      int beaten = 0;
      for (int64_t i = 0; i < kBlock; ++i) beaten += oriented(line[begin + i]) <= threshold ? 1 : 0;
      if (beaten == kBlock) continue;
    }
    for (int64_t i = begin; i < end; ++i) {
      const T x = oriented(line[i * stride]);
      if (takes_all || !(x <= threshold)) list.Add(x, i);
    }
    list.TightenIfFull();
  }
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
      if (spec_.type == DType::kFloat32 && x.sizes[1] <= std::numeric_limits<uint32_t>::max())
        return RunLines<float, uint64_t>(x, output, begin, end);
      VisitComputeType(spec_.type, [&]<typename T>(T) {
        if constexpr (std::is_signed_v<T>) RunLines<T, __uint128_t>(x, output, begin, end);
      });
    });
    return absl::OkStatus();
  }

  template <typename T, typename Key>
  void RunLines(const TensorView& x, const TensorView& output, int64_t begin, int64_t end) const {
    const int64_t k = output.sizes[1];
    absl::InlinedVector<Key, 512> keys(Shortlist<T, Key>::CapacityFor(k, x.sizes[1]));
    for (int64_t line = begin; line < end; ++line) {
      const int64_t outer = line / x.sizes[2];
      const int64_t inner = line % x.sizes[2];
      Shortlist<T, Key> list(k, keys.data());
      Offer(static_cast<const T*>(x.data) + outer * x.strides[0] + inner * x.strides[2], x.sizes[1],
            x.strides[1], list);
      SortLowest(list.keys(), k);
      int64_t* positions = static_cast<int64_t*>(output.data) + outer * output.strides[0] +
                           inner * output.strides[2];
      for (int64_t i = 0; i < k; ++i) positions[i * output.strides[1]] = list.PositionOf(keys[i]);
    }
  }

  template <typename T, typename Key>
  void Offer(const T* line, int64_t length, int64_t stride, Shortlist<T, Key>& list) const {
    if constexpr (std::is_same_v<Shortlist<T, Key>, FloatShortlist>) {
      if (stride == 1) return OfferLine({line, static_cast<size_t>(length)}, spec_.smallest, list);
    }
    spec_.smallest ? OfferStridedLine<true>(line, length, stride, list)
                   : OfferStridedLine<false>(line, length, stride, list);
  }

  const TopKSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const TopKSpec& spec, ThreadPool& pool) {
  return std::make_unique<TopKKernel>(spec, pool);
}

}  // namespace larder
