// Vector types, loads and stores for all kernels that use the Highway SIMD library. Highway
// includes this file once for each instruction set, which is why its include guard toggles.

#if defined(LARDER_DEVICE_CPU_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LARDER_DEVICE_CPU_SIMD_INL_H_
#undef LARDER_DEVICE_CPU_SIMD_INL_H_
#else
#define LARDER_DEVICE_CPU_SIMD_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <limits>

#include "hwy/highway.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#define LARDER_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;

inline constexpr FloatTag kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }

// Touches no memory past the first `count` floats. The other lanes are zero.
HWY_INLINE Floats LoadUpTo(const float* from, int64_t count) {
  return count >= kLanes ? hn::LoadU(kFloats, from) : hn::LoadN(kFloats, from, count);
}

HWY_INLINE void StoreUpTo(Floats values, float* to, int64_t count) {
  if (count >= kLanes) {
    hn::StoreU(values, kFloats, to);
  } else {
    hn::StoreN(values, kFloats, to, count);
  }
}

// As LoadUpTo and StoreUpTo, for floats that lie `stride` apart.
HWY_INLINE Floats LoadStrided(const float* from, int64_t stride, int64_t count) {
  if (stride == 1) return LoadUpTo(from, count);
  HWY_ALIGN float lanes[kLanes] = {};
  for (int64_t i = 0; i < std::min(count, kLanes); ++i) lanes[i] = from[i * stride];
  return hn::Load(kFloats, lanes);
}

HWY_INLINE void StoreStrided(Floats values, float* to, int64_t stride, int64_t count) {
  if (stride == 1) return StoreUpTo(values, to, count);
  HWY_ALIGN float lanes[kLanes];
  hn::Store(values, kFloats, lanes);
  for (int64_t i = 0; i < std::min(count, kLanes); ++i) to[i * stride] = lanes[i];
}

// Calls `visit(start, count)` for each whole vector of [0, size) and then for the rest.
template <typename Visit>
HWY_INLINE HWY_FLATTEN void ForEachVector(int64_t size, const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) visit(i, kLanes);
  if (i < size) visit(i, size - i);
}

// Maximum and minimum that propagate NaN, which the processor's own instructions do not.
HWY_INLINE Floats MaxOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
}

HWY_INLINE Floats MinOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
}

HWY_INLINE Floats ReluOrNan(Floats x) { return hn::IfThenZeroElse(hn::Lt(x, Splat(0)), x); }

HWY_INLINE Floats WidenFloat16(hn::Vec<hn::Rebind<uint16_t, FloatTag>> bits) {
  const Floats wide =
      hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return wide;
#else
  // Highway's emulation reads infinity and NaN as numbers from 2^16 up.
  const auto is_special = hn::Ge(hn::Abs(wide), Splat(65536));
  return hn::IfThenElse(is_special, hn::Or(wide, Splat(kInfinity)), wide);
#endif
}

}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LARDER_DEVICE_CPU_SIMD_INL_H_
