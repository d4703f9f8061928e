// Elementary functions, such as exp and tanh, on float32 vectors. Their relative error is at most
// 1e-6. Unlike Highway's own versions, they are also correct for infinity and NaN.

#if defined(LARDER_DEVICE_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
#undef LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
#else
#define LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
#endif

#include <limits>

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

HWY_INLINE Floats Log(Floats x) {
  Floats result = hn::IfThenElse(hn::IsFinite(x), hn::Log(kFloats, x), x);
  result = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), result);
  return hn::IfThenElse(hn::Lt(x, Splat(0)), Splat(std::numeric_limits<float>::quiet_NaN()),
                        result);
}

HWY_INLINE Floats Tanh(Floats x) { return KeepNan(x, hn::Tanh(kFloats, x)); }

// The exponent is never positive, so nothing overflows and tiny results keep their digits.
HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats e = Exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, Splat(0)), e, Splat(1)), hn::Add(Splat(1), e));
}

HWY_INLINE Floats Softplus(Floats x) {
  return KeepNan(x, hn::Add(ReluOrNan(x), hn::Log1p(kFloats, Exp(hn::Neg(hn::Abs(x))))));
}

// Below 1, a Chebyshev fit of erf(x) / x in x^2. From there to 4, past which the result rounds to
// 1, a least-squares fit of log(erfc(x)) in x - 1.
HWY_INLINE Floats Erf(Floats x) {
  const Floats size = hn::Min(hn::Abs(x), Splat(4));
  const Floats near =
      Polynomial(hn::Mul(size, size), 7.87587508e-05F, -0.000801686429F, 0.00518908742F,
                 -0.026854212F, 0.112835947F, -0.376126267F, 1.12837917F);
  const Floats far =
      Polynomial(hn::Sub(size, Splat(1)), -1.97365544e-05F, 0.000279260953F, -0.00199188998F,
                 0.0100279853F, -0.0415551636F, -0.843108807F, -2.63896738F, -1.84960551F);
  const Floats result = hn::IfThenElse(hn::Lt(size, Splat(1)), hn::Mul(size, near),
                                       hn::Sub(Splat(1), hn::Exp(kFloats, far)));
  return KeepNan(x, hn::CopySign(result, x));
}

}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LARDER_DEVICE_CPU_SIMD_MATH_INL_H_
