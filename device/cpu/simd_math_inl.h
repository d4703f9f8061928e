// Elementary functions, such as exp and tanh, on float32 vectors. Their relative error is at most
// 1e-6. Unlike Highway's own versions, they are also correct for infinity and NaN.

#if defined(LARDER_DEVICE_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
#undef LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
#else
#define LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
#endif

#include <limits>
#include <numbers>

#include "device/cpu/simd_inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {

HWY_INLINE Floats KeepNan(Floats x, Floats result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

// Evaluates a polynomial. The coefficients are given from the highest power down.
template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float highest, Rest... rest) {
  Floats result = Splat(highest);
  ((result = hn::MulAdd(result, x, Splat(rest))), ...);
  return result;
}

HWY_INLINE Floats Exp(Floats x) {
  // Lanes whose result is zero, as under an attention mask, are zeroed first to avoid slow
  // subnormal arithmetic.
  const auto vanishes = hn::Lt(x, Splat(-104));
  const Floats bounded = hn::IfThenZeroElse(vanishes, hn::Min(x, Splat(89)));
  return KeepNan(x, hn::IfThenZeroElse(vanishes, hn::Exp(kFloats, bounded)));
}

// As Exp, and quicker, for an `x` that is not above zero: 2^n * e^r, with r = x - n * log(2).
HWY_INLINE Floats ExpOfNonPositive(Floats x) {
  // Adding this rounds to an integer, and leaves the exponent field of 2^(n + 64) in the low bits.
  // The polynomial is smaller by 2^64 in return, so that the result may be subnormal.
  constexpr float kRounder = 0x1.8p23F + 127 + 64;
  constexpr float kUnit = 0x1p-64F;
  const auto vanishes = hn::Lt(x, Splat(-104));
  x = hn::IfThenZeroElse(vanishes, x);
  const Floats rounded = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), Splat(kRounder));
  const Floats n = hn::Sub(rounded, Splat(kRounder));
  // The first part of log(2) has so few digits that its product with n is exact.
  const Floats r = hn::MulAdd(n, Splat(2.12194440e-4F), hn::MulAdd(n, Splat(-0.693359375F), x));
  const Floats power = hn::BitCast(
      kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), rounded)));
  const Floats rest =
      Polynomial(r, 0.00829028338F * kUnit, 0.0418981016F * kUnit, 0.166676372F * kUnit,
                 0.499991477F * kUnit, 0.999999702F * kUnit, kUnit);
  return hn::IfThenZeroElse(vanishes, hn::Mul(rest, power));
}

HWY_INLINE Floats Log(Floats x) {
  Floats result = hn::IfThenElse(hn::IsFinite(x), hn::Log(kFloats, x), x);
  result = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), result);
  return hn::IfThenElse(hn::Lt(x, Splat(0)), Splat(std::numeric_limits<float>::quiet_NaN()),
                        result);
}

// Completes an odd function that rounds to 1 from `limit` on, and is near `estimate` before that.
HWY_INLINE Floats Saturated(Floats x, float limit, Floats estimate) {
  const auto is_one = hn::Or(hn::Ge(hn::Abs(x), Splat(limit)), hn::Gt(hn::Abs(estimate), Splat(1)));
  return hn::IfThenElse(is_one, hn::CopySignToAbs(Splat(1), x), estimate);
}

// A minimax fit of tanh(x) / x by a rational function of x^2.
HWY_INLINE Floats Tanh(Floats x) {
  const Floats square = hn::Mul(x, x);
  const Floats above =
      Polynomial(square, 1.33547244e-08F, 2.06091336e-05F, 0.00349559146F, 0.133810282F, 1.0F);
  const Floats below =
      Polynomial(square, 7.77658556e-07F, 0.000328564027F, 0.0258769952F, 0.467143446F, 1.0F);
  return Saturated(x, 9, hn::Div(hn::Mul(x, above), below));
}

// The exponent is never positive, so nothing overflows and tiny results keep their digits.
HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats e = ExpOfNonPositive(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, Splat(0)), e, Splat(1)), hn::Add(Splat(1), e));
}

HWY_INLINE Floats Softplus(Floats x) {
  return KeepNan(x,
                 hn::Add(ReluOrNan(x), hn::Log1p(kFloats, ExpOfNonPositive(hn::Neg(hn::Abs(x))))));
}

// A minimax fit of erf(x) / x by a rational function of x^2.
HWY_INLINE Floats Erf(Floats x) {
  const Floats square = hn::Mul(x, x);
  const Floats above = Polynomial(square, 2.05008791e-06F, 0.000284883019F, 0.00376562448F,
                                  0.0527487472F, 0.190406621F, 1.12837911F);
  const Floats below = Polynomial(square, 3.80917372e-05F, 0.00116253761F, 0.0149692316F,
                                  0.114109181F, 0.502076209F, 1.0F);
  return Saturated(x, 3.92F, hn::Div(hn::Mul(x, above), below));
}

}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
