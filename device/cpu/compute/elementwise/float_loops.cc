#include <cmath>
#include <cstdint>

#include "device/cpu/compute/elementwise/map_loops.h"
#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/elementwise/float_loops.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"
#include "device/cpu/simd_math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

template <Floats (*kFunction)(Floats)>
absl::Status Unary(int64_t size, void* results, const void* first, const void* /*second*/,
                   const void* /*third*/) {
  ForEachVector(size, [=](int64_t i, int64_t count) HWY_ATTR {
    StoreUpTo(kFunction(LoadUpTo(static_cast<const float*>(first) + i, count)),
              static_cast<float*>(results) + i, count);
  });
  return absl::OkStatus();
}

template <Floats (*kFunction)(Floats, Floats)>
absl::Status Binary(int64_t size, void* results, const void* first, const void* second,
                    const void* /*third*/) {
  ForEachVector(size, [=](int64_t i, int64_t count) HWY_ATTR {
    StoreUpTo(kFunction(LoadUpTo(static_cast<const float*>(first) + i, count),
                        LoadUpTo(static_cast<const float*>(second) + i, count)),
              static_cast<float*>(results) + i, count);
  });
  return absl::OkStatus();
}

// Highway tags for vectors of bools and of integers, with one lane for each lane of Floats.
constexpr hn::Rebind<uint8_t, FloatTag> kBools;
constexpr hn::RebindToSigned<FloatTag> kInts;

absl::Status Less(int64_t size, void* results, const void* first, const void* second,
                  const void* /*third*/) {
  ForEachVector(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const auto less = hn::Lt(LoadUpTo(static_cast<const float*>(first) + i, count),
                             LoadUpTo(static_cast<const float*>(second) + i, count));
    const auto ones = hn::IfThenElseZero(hn::RebindMask(kInts, less), hn::Set(kInts, 1));
    hn::StoreN(hn::DemoteTo(kBools, ones), kBools, static_cast<uint8_t*>(results) + i, count);
  });
  return absl::OkStatus();
}

absl::Status Select(int64_t size, void* results, const void* conditions, const void* if_true,
                    const void* if_false) {
  ForEachVector(size, [=](int64_t i, int64_t count) HWY_ATTR {
    const auto bools = hn::LoadN(kBools, static_cast<const uint8_t*>(conditions) + i, count);
    const auto holds = hn::Ne(hn::PromoteTo(kInts, bools), hn::Zero(kInts));
    StoreUpTo(hn::IfThenElse(hn::RebindMask(kFloats, holds),
                             LoadUpTo(static_cast<const float*>(if_true) + i, count),
                             LoadUpTo(static_cast<const float*>(if_false) + i, count)),
              static_cast<float*>(results) + i, count);
  });
  return absl::OkStatus();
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
HWY_INLINE Floats Add(Floats a, Floats b) { return hn::Add(a, b); }
HWY_INLINE Floats Sub(Floats a, Floats b) { return hn::Sub(a, b); }
HWY_INLINE Floats Mul(Floats a, Floats b) { return hn::Mul(a, b); }
HWY_INLINE Floats Div(Floats a, Floats b) { return hn::Div(a, b); }

MapLoop FindFloatLoop(MapOp op) {
  // clang-format off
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
    case MapOp::kAdd: return Binary<Add>;
    case MapOp::kSub: return Binary<Sub>;
    case MapOp::kMul: return Binary<Mul>;
    case MapOp::kDiv: return Binary<Div>;
    case MapOp::kMin: return Binary<MinOrNan>;
    case MapOp::kMax: return Binary<MaxOrNan>;
    case MapOp::kPow: return Pow;
    case MapOp::kLess: return Less;
    case MapOp::kSelect: return Select;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(FindFloatLoop);

MapLoop FindFloatLoop(MapOp op) { return HWY_DYNAMIC_DISPATCH(FindFloatLoop)(op); }

}  // namespace larder
#endif
