#include <cmath>
#include <cstdint>

#include "device/cpu/compute/elementwise/map_loops.h"
#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/elementwise/vector_loops.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"
#include "device/cpu/simd_math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// Reads and writes `count` elements, which fill at most one vector of `tag`.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> Read(Tag tag, const void* from, int64_t i, int64_t count) {
  const auto* at = static_cast<const hn::TFromD<Tag>*>(from) + i;
  return count == int64_t{hn::MaxLanes(Tag())} ? hn::LoadU(tag, at) : hn::LoadN(tag, at, count);
}

template <typename Tag>
HWY_INLINE void Write(Tag tag, hn::Vec<Tag> values, void* to, int64_t i, int64_t count) {
  auto* at = static_cast<hn::TFromD<Tag>*>(to) + i;
  if (count == int64_t{hn::MaxLanes(Tag())}) return hn::StoreU(values, tag, at);
  hn::StoreN(values, tag, at, count);
}

// As ForEachVector, for vectors of `T`, and two at a time.
template <typename T, typename Visit>
HWY_INLINE absl::Status Loop(int64_t size, const Visit& visit) {
  constexpr int64_t kCount = hn::MaxLanes(hn::ScalableTag<T>());
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kCount <= size; i += kCount) visit(i, kCount);
  if (i < size) visit(i, size - i);
  return absl::OkStatus();
}

template <Floats (*kFunction)(Floats)>
HWY_FLATTEN absl::Status Unary(int64_t size, void* results, const void* first,
                               const void* /*second*/, const void* /*third*/) {
  return Loop<float>(size, [=](int64_t i, int64_t count) HWY_ATTR {
    Write(kFloats, kFunction(Read(kFloats, first, i, count)), results, i, count);
  });
}

template <MapOp kOp, typename Vector>
HWY_INLINE auto Apply(Vector a, Vector b) {
  if constexpr (kOp == MapOp::kAdd) return hn::Add(a, b);
  if constexpr (kOp == MapOp::kSub) return hn::Sub(a, b);
  if constexpr (kOp == MapOp::kMul) return hn::Mul(a, b);
  if constexpr (kOp == MapOp::kDiv) return hn::Div(a, b);
  if constexpr (kOp == MapOp::kMin) return MinOrNan(a, b);
  if constexpr (kOp == MapOp::kMax) return MaxOrNan(a, b);
  if constexpr (kOp == MapOp::kAnd) return hn::And(a, b);
  if constexpr (kOp == MapOp::kOr) return hn::Or(a, b);
  if constexpr (kOp == MapOp::kXor) return hn::Xor(a, b);
  if constexpr (kOp == MapOp::kNot) return hn::Xor(a, hn::Set(hn::DFromV<Vector>(), 1));
  if constexpr (kOp == MapOp::kEqual) return hn::Eq(a, b);
  if constexpr (kOp == MapOp::kLess) return hn::Lt(a, b);
  if constexpr (kOp == MapOp::kLessOrEqual) return hn::Le(a, b);
}

template <typename T, MapOp kOp>
HWY_FLATTEN absl::Status Binary(int64_t size, void* results, const void* first, const void* second,
                                const void* /*third*/) {
  if (kOp == MapOp::kNot) second = first;
  return Loop<T>(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const hn::ScalableTag<T> tag;
    Write(tag, Apply<kOp>(Read(tag, first, i, count), Read(tag, second, i, count)), results, i,
          count);
  });
}

// Bools with one lane for each lane of a vector of `T`.
template <typename T>
using BoolTag = hn::Rebind<uint8_t, hn::ScalableTag<T>>;

template <typename T, MapOp kOp>
HWY_FLATTEN absl::Status Compare(int64_t size, void* results, const void* first, const void* second,
                                 const void* /*third*/) {
  return Loop<T>(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const hn::ScalableTag<T> tag;
    const hn::RebindToUnsigned<decltype(tag)> bits;
    const auto holds = Apply<kOp>(Read(tag, first, i, count), Read(tag, second, i, count));
    const auto ones = hn::IfThenElseZero(hn::RebindMask(bits, holds), hn::Set(bits, 1));
    Write(BoolTag<T>(), hn::TruncateTo(BoolTag<T>(), ones), results, i, count);
  });
}

HWY_INLINE hn::Mask<FloatTag> ReadConditions(const void* bools, int64_t i, int64_t count) {
  const hn::RebindToSigned<FloatTag> integers;
  const auto wide = hn::PromoteTo(integers, Read(BoolTag<float>(), bools, i, count));
  return hn::RebindMask(kFloats, hn::Gt(wide, hn::Zero(integers)));
}

HWY_FLATTEN absl::Status Select(int64_t size, void* results, const void* conditions,
                                const void* if_true, const void* if_false) {
  return Loop<float>(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const Floats chosen =
        hn::IfThenElse(ReadConditions(conditions, i, count), Read(kFloats, if_true, i, count),
                       Read(kFloats, if_false, i, count));
    Write(kFloats, chosen, results, i, count);
  });
}

HWY_FLATTEN absl::Status BoolsToFloats(int64_t size, void* results, const void* bools,
                                       const void* /*second*/, const void* /*third*/) {
  return Loop<float>(size, [=](int64_t i, int64_t count) HWY_ATTR {
    Write(kFloats, hn::IfThenElseZero(ReadConditions(bools, i, count), Splat(1)), results, i,
          count);
  });
}

template <bool kKeepsAbove>
HWY_FLATTEN absl::Status Threshold(int64_t size, void* results, const void* first,
                                   const void* thresholds, const void* others) {
  return Loop<float>(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const Floats x = Read(kFloats, first, i, count);
    const Floats threshold = Read(kFloats, thresholds, i, count);
    const Floats other = Read(kFloats, others, i, count);
    Write(kFloats,
          kKeepsAbove ? hn::IfThenElse(hn::Lt(threshold, x), x, other)
                      : hn::IfThenElse(hn::Lt(x, threshold), other, x),
          results, i, count);
  });
}

// Exporters write a square as a power, so 2 is by far the commonest exponent and has a fast path.
absl::Status Pow(int64_t size, void* results, const void* first, const void* second,
                 const void* /*third*/) {
  const auto* bases = static_cast<const float*>(first);
  const auto* exponents = static_cast<const float*>(second);
  auto* powers = static_cast<float*>(results);
  ForEachVector(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const Floats x = LoadUpTo(bases + i, count);
    StoreUpTo(hn::Mul(x, x), powers + i, count);
    if (hn::AllTrue(kFloats, hn::Eq(LoadUpTo(exponents + i, count), Splat(2)))) return;
    for (int64_t j = i; j < i + count; ++j) {
      if (exponents[j] != 2) powers[j] = std::pow(bases[j], exponents[j]);
    }
  });
  return absl::OkStatus();
}

// These wrappers exist because Highway's operations are overloaded templates, whose address cannot
// be taken.
HWY_INLINE Floats Neg(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats Abs(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats Floor(Floats x) { return hn::CopySign(hn::Floor(x), x); }
HWY_INLINE Floats Ceil(Floats x) { return hn::CopySign(hn::Ceil(x), x); }
HWY_INLINE Floats Round(Floats x) { return hn::CopySign(hn::Round(x), x); }
HWY_INLINE Floats Sqrt(Floats x) { return hn::Sqrt(x); }

// clang-format off
template <typename T>
MapLoop FindNumberLoop(MapOp op) {
  switch (op) {
    case MapOp::kAdd: return Binary<T, MapOp::kAdd>;
    case MapOp::kSub: return Binary<T, MapOp::kSub>;
    case MapOp::kEqual: return Compare<T, MapOp::kEqual>;
    case MapOp::kLess: return Compare<T, MapOp::kLess>;
    case MapOp::kLessOrEqual: return Compare<T, MapOp::kLessOrEqual>;
    default: return nullptr;
  }
}

MapLoop FindFloatLoop(MapOp op) {
  switch (op) {
    case MapOp::kNeg: return Unary<Neg>;
    case MapOp::kAbs: return Unary<Abs>;
    case MapOp::kRelu: return Unary<ReluOrNan>;
    case MapOp::kFloor: return Unary<Floor>;
    case MapOp::kCeil: return Unary<Ceil>;
    case MapOp::kRound: return Unary<Round>;
    case MapOp::kSqrt: return Unary<Sqrt>;
    case MapOp::kExp: return Unary<Exp>;
    case MapOp::kLog: return Unary<Log>;
    case MapOp::kTanh: return Unary<Tanh>;
    case MapOp::kErf: return Unary<Erf>;
    case MapOp::kSigmoid: return Unary<Sigmoid>;
    case MapOp::kSoftplus: return Unary<Softplus>;
    case MapOp::kMul: return Binary<float, MapOp::kMul>;
    case MapOp::kDiv: return Binary<float, MapOp::kDiv>;
    case MapOp::kMin: return Binary<float, MapOp::kMin>;
    case MapOp::kMax: return Binary<float, MapOp::kMax>;
    case MapOp::kPow: return Pow;
    case MapOp::kSelect: return Select;
    default: return FindNumberLoop<float>(op);
  }
}

// Products and bitwise operations are what dropout's masks are hashed with.
MapLoop FindInt64Loop(MapOp op) {
  switch (op) {
    case MapOp::kMul: return Binary<int64_t, MapOp::kMul>;
    case MapOp::kAnd: return Binary<int64_t, MapOp::kAnd>;
    case MapOp::kXor: return Binary<int64_t, MapOp::kXor>;
    default: return FindNumberLoop<int64_t>(op);
  }
}

MapLoop FindBoolLoop(MapOp op, DType result) {
  switch (op) {
    case MapOp::kCast: return result == DType::kFloat32 ? BoolsToFloats : nullptr;
    case MapOp::kNot: return Binary<uint8_t, MapOp::kNot>;
    case MapOp::kAnd: return Binary<uint8_t, MapOp::kAnd>;
    case MapOp::kOr: return Binary<uint8_t, MapOp::kOr>;
    default: return nullptr;
  }
}

MapLoop FindVectorLoop(const MapStep& step, DType type) {
  switch (type) {
    case DType::kFloat32: return FindFloatLoop(step.op);
    case DType::kInt64: return FindInt64Loop(step.op);
    case DType::kBool: return FindBoolLoop(step.op, step.type);
    default: return nullptr;
  }
}
// clang-format on

MapLoop FindThresholdLoop(bool keeps_above) {
  return keeps_above ? Threshold<true> : Threshold<false>;
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(FindVectorLoop);
HWY_EXPORT(FindThresholdLoop);

MapLoop FindVectorLoop(const MapStep& step, DType type) {
  return HWY_DYNAMIC_DISPATCH(FindVectorLoop)(step, type);
}

MapLoop FindThresholdLoop(bool keeps_above) {
  return HWY_DYNAMIC_DISPATCH(FindThresholdLoop)(keeps_above);
}

}  // namespace larder
#endif
