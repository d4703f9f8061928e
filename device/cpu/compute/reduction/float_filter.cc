#include "device/cpu/compute/reduction/float_filter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/reduction/float_filter.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlock = FloatShortlist::kBlock;

template <bool kSmallest>
HWY_INLINE Floats Oriented(Floats x) {
  return kSmallest ? hn::Neg(x) : x;
}

HWY_INLINE Floats ThresholdsAt(float threshold, int64_t /*i*/) { return Splat(threshold); }
HWY_INLINE Floats ThresholdsAt(const float* thresholds, int64_t i) {
  return hn::Load(kFloats, thresholds + i);
}

// Bit i is set if element i of the block may beat its threshold.
template <bool kSmallest, typename Thresholds>
HWY_INLINE uint64_t FindContenders(const float* block, int64_t length, Thresholds thresholds) {
  uint64_t beaten = 0;
  const auto compare = [&](int64_t i, int64_t count) HWY_ATTR {
    const Floats x = Oriented<kSmallest>(LoadUpTo(block + i, count));
    beaten |= hn::BitsFromMask(kFloats, hn::Le(x, ThresholdsAt(thresholds, i))) << i;
  };
  if (length < kBlock) {
    ForEachVector(length, compare);
    return ~beaten & ((uint64_t{1} << length) - 1);
  }
  LARDER_UNROLL
  for (int64_t i = 0; i < kBlock; i += kLanes) compare(i, kLanes);
  return ~beaten;
}

template <bool kSmallest>
void Offer(const LinePieces& pieces, absl::Span<FloatShortlist> lists) {
  const auto [data, stride, length, first_position] = pieces;
  const float* piece = data;
  for (FloatShortlist& list : lists) {
    for (int64_t i = 0; i < length; i += kBlock) {
      uint64_t contenders = FindContenders<kSmallest>(piece + i, length - i, list.threshold());
      if (contenders == 0) continue;
      for (; contenders != 0; contenders &= contenders - 1) {
        const int64_t at = i + std::countr_zero(contenders);
        list.Add(kSmallest ? FloatShortlist::Reversed(piece[at]) : piece[at], first_position + at);
      }
      list.TightenIfFull();
    }
    piece += stride;
  }
}

template <bool kSmallest>
void OfferAcross(const float* data, int64_t count, int64_t first_position,
                 absl::Span<FloatShortlist> lists) {
  HWY_ALIGN float thresholds[kBlock] = {};
  for (size_t i = 0; i < lists.size(); ++i) thresholds[i] = lists[i].threshold();
  for (int64_t j = 0; j < count; ++j) {
    const float* block = data + j * kBlock;
    for (uint64_t contenders = FindContenders<kSmallest>(block, std::ssize(lists), &thresholds[0]);
         contenders != 0; contenders &= contenders - 1) {
      const int i = std::countr_zero(contenders);
      lists[i].Add(kSmallest ? FloatShortlist::Reversed(block[i]) : block[i], first_position + j);
      if (lists[i].TightenIfFull()) thresholds[i] = lists[i].threshold();
    }
  }
}

// Divides the start of the line into 2k groups or more. The k-th best of the groups' best elements
// is nearly as good a threshold as the k-th best element itself, and much cheaper to find.
template <bool kSmallest>
void EstimateThreshold(absl::Span<const float> line, FloatShortlist& list) {
  constexpr int64_t kMostElements = 1 << 15;  // They are read twice, so they must stay in cache.
  constexpr int64_t kMostGroups = 2048;
  const int64_t groups = (2 * list.k() + kLanes - 1) / kLanes * kLanes;
  const int64_t group_size = std::min<int64_t>(std::ssize(line), kMostElements) / groups;
  if (groups > kMostGroups || group_size < 3) return;
  uint64_t keys[kMostGroups];
  FloatShortlist winners(list.k(), keys);
  for (int64_t group = 0; group < groups; group += kLanes) {
    Floats best = Splat(-kInfinity);
    for (int64_t i = 0; i < group_size; ++i) {
      const Floats x = Oriented<kSmallest>(hn::LoadU(kFloats, &line[i * groups + group]));
      best = hn::IfThenElse(hn::Gt(x, best), x, best);
    }
    HWY_ALIGN float lanes[kLanes];
    hn::Store(best, kFloats, lanes);
    for (int64_t lane = 0; lane < kLanes; ++lane) winners.Add(lanes[lane], group + lane);
  }
  const int64_t count = SelectLowest(winners.keys(), list.k(), list.k() + list.k() / 8);
  const float bound = FloatShortlist::ValueOf(keys[count - 1]);
  if (bound > -kInfinity) list.set_threshold(std::nextafter(bound, -kInfinity));
}

void OfferPieces(const LinePieces& pieces, bool smallest, absl::Span<FloatShortlist> lists) {
  smallest ? Offer<true>(pieces, lists) : Offer<false>(pieces, lists);
}

void OfferSideBySide(const float* data, int64_t count, int64_t first_position, bool smallest,
                     absl::Span<FloatShortlist> lists) {
  (smallest ? OfferAcross<true> : OfferAcross<false>)(data, count, first_position, lists);
}

void OfferLine(absl::Span<const float> line, bool smallest, FloatShortlist& list) {
  smallest ? EstimateThreshold<true>(line, list) : EstimateThreshold<false>(line, list);
  HWY_NAMESPACE::OfferPieces({.data = line.data(), .length = std::ssize(line)}, smallest,
                             {&list, 1});
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(OfferPieces);
HWY_EXPORT(OfferSideBySide);
HWY_EXPORT(OfferLine);

void OfferPieces(const LinePieces& pieces, bool smallest, absl::Span<FloatShortlist> lists) {
  HWY_DYNAMIC_DISPATCH(OfferPieces)(pieces, smallest, lists);
}

void OfferSideBySide(const float* data, int64_t count, int64_t first_position, bool smallest,
                     absl::Span<FloatShortlist> lists) {
  HWY_DYNAMIC_DISPATCH(OfferSideBySide)(data, count, first_position, smallest, lists);
}

void OfferLine(absl::Span<const float> line, bool smallest, FloatShortlist& list) {
  HWY_DYNAMIC_DISPATCH(OfferLine)(line, smallest, list);
}

}  // namespace larder
#endif
