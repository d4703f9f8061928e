#include "device/cpu/compute/low_precision/conversion_loops.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/low_precision/conversion_loops.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<FloatTag> kIntegers;

template <typename Tag>
HWY_INLINE void StoreLanes(hn::Vec<Tag> lanes, Tag tag, hn::TFromD<Tag>* to, int64_t count) {
  if (count >= kLanes) {
    hn::StoreU(lanes, tag, to);
  } else {
    hn::StoreN(lanes, tag, to, count);
  }
}

HWY_INLINE auto LoadIntegers(const int32_t* from, int64_t count) {
  return count >= kLanes ? hn::LoadU(kIntegers, from) : hn::LoadN(kIntegers, from, count);
}

RowScale QuantizeRowToBytes(const float* values, int64_t count, uint8_t* codes) {
  constexpr float kLastCode = 255;
  Floats lowest = Splat(0);
  Floats highest = Splat(0);
  auto is_finite = hn::Eq(lowest, highest);
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    const Floats x = LoadUpTo(values + i, lanes);
    lowest = hn::Min(lowest, x);
    highest = hn::Max(highest, x);
    is_finite = hn::And(is_finite, hn::IsFinite(x));
  });
  const float below = -hn::ReduceMin(kFloats, lowest);
  // The range itself could overflow, and so could the inverse of a subnormal scale.
  const float scale = std::max(below / kLastCode + hn::ReduceMax(kFloats, highest) / kLastCode,
                               std::numeric_limits<float>::min());
  if (!hn::AllTrue(kFloats, is_finite)) {
    std::fill_n(codes, count, 0);
    return {.scale = std::numeric_limits<float>::quiet_NaN()};
  }
  const auto zero_point = static_cast<int32_t>(std::rint(below / scale));
  const Floats inverse = Splat(1 / scale);
  const hn::Rebind<uint8_t, FloatTag> bytes;
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    const auto steps = hn::NearestInt(hn::Mul(LoadUpTo(values + i, lanes), inverse));
    StoreLanes(hn::DemoteTo(bytes, hn::Add(steps, hn::Set(kIntegers, zero_point))), bytes,
               codes + i, lanes);
  });
  return {scale, zero_point};
}

// Rounds as the class Bfloat16 does. Highway's own conversion truncates on some targets.
void RoundRowToBfloat16(const float* values, int64_t count, uint16_t* bits) {
  const hn::RebindToUnsigned<FloatTag> words;
  const hn::Rebind<uint16_t, FloatTag> halves;
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    const Floats x = LoadUpTo(values + i, lanes);
    const auto exact = hn::BitCast(words, x);
    const auto is_odd = hn::And(hn::ShiftRight<16>(exact), hn::Set(words, 1));
    const auto rounded =
        hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)), hn::Or(exact, hn::Set(words, 0x400000)),
                       hn::Add(hn::Add(exact, is_odd), hn::Set(words, 0x7FFF)));
    StoreLanes(hn::TruncateTo(halves, hn::ShiftRight<16>(rounded)), halves, bits + i, lanes);
  });
}

void FinishFloatSums(const float* sums, const ColumnTerms& terms, int64_t count, float* values) {
  const ColumnTerms columns = terms;  // A copy, which no store to `values` can change.
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    const Floats y = hn::Add(LoadUpTo(sums + i, lanes), LoadUpTo(columns.bias + i, lanes));
    StoreUpTo(columns.relu ? ReluOrNan(y) : y, values + i, lanes);
  });
}

void FinishIntegerSums(const int32_t* sums, const RowScale& row, const ColumnTerms& terms,
                       int64_t count, float* values) {
  const ColumnTerms columns = terms;
  const auto zero_point = hn::Set(kIntegers, row.zero_point);
  const Floats row_scale = Splat(row.scale);
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    const auto shift = hn::Mul(zero_point, LoadIntegers(columns.code_sums + i, lanes));
    const Floats steps = hn::ConvertTo(kFloats, hn::Sub(LoadIntegers(sums + i, lanes), shift));
    const Floats y = hn::MulAdd(hn::Mul(steps, LoadUpTo(columns.scales + i, lanes)), row_scale,
                                LoadUpTo(columns.bias + i, lanes));
    StoreUpTo(columns.relu ? ReluOrNan(y) : y, values + i, lanes);
  });
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(QuantizeRowToBytes);
HWY_EXPORT(RoundRowToBfloat16);
HWY_EXPORT(FinishFloatSums);
HWY_EXPORT(FinishIntegerSums);

RowScale QuantizeRowToBytes(const float* values, int64_t count, uint8_t* codes) {
  return HWY_DYNAMIC_DISPATCH(QuantizeRowToBytes)(values, count, codes);
}

void RoundRowToBfloat16(const float* values, int64_t count, uint16_t* bits) {
  HWY_DYNAMIC_DISPATCH(RoundRowToBfloat16)(values, count, bits);
}

void FinishFloatSums(const float* sums, const ColumnTerms& columns, int64_t count, float* values) {
  HWY_DYNAMIC_DISPATCH(FinishFloatSums)(sums, columns, count, values);
}

void FinishIntegerSums(const int32_t* sums, const RowScale& row, const ColumnTerms& columns,
                       int64_t count, float* values) {
  HWY_DYNAMIC_DISPATCH(FinishIntegerSums)(sums, row, columns, count, values);
}

}  // namespace larder
#endif
