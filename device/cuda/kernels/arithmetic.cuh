// Scalar arithmetic for the CUDA kernels, as device/kernel_spec.h defines it. Each function has the
// name that NameOf gives its MapOp, so that generated code can call it. The caller must have
// checked that no integer divisor is zero.

#ifndef LARDER_DEVICE_CUDA_KERNELS_ARITHMETIC_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_ARITHMETIC_CUH_

#include "device/cuda/kernels/casts.cuh"

namespace larder::cuda {

// Converts `x` to a type in which arithmetic wraps instead of overflowing.
template <typename T>
__device__ auto Wrapping(T x) {
  if constexpr (kIsReal<T>) {
    return x;
  } else {
    return static_cast<Uint64>(x);
  }
}

// Converts `x` to the wider type in which sums are accumulated.
template <typename T>
__device__ auto Summable(T x) {
  if constexpr (kIsReal<T>) {
    return static_cast<double>(x);
  } else {
    return static_cast<Int>(x);
  }
}

template <typename T>
__device__ bool IsNan(T x) {
  return x != x;
}

// clang-format off
template <typename T> __device__ T Add(T a, T b) { return T(Wrapping(a) + Wrapping(b)); }
template <typename T> __device__ T Sub(T a, T b) { return T(Wrapping(a) - Wrapping(b)); }
template <typename T> __device__ T Mul(T a, T b) { return T(Wrapping(a) * Wrapping(b)); }
template <typename T> __device__ T Min(T a, T b) { return b < a || IsNan(b) ? b : a; }
template <typename T> __device__ T Max(T a, T b) { return b > a || IsNan(b) ? b : a; }
template <typename T> __device__ T And(T a, T b) { return a & b; }
template <typename T> __device__ T Or(T a, T b) { return a | b; }
template <typename T> __device__ T Xor(T a, T b) { return a ^ b; }
template <typename T> __device__ Bool Equal(T a, T b) { return a == b; }
template <typename T> __device__ Bool Less(T a, T b) { return a < b; }
template <typename T> __device__ Bool LessOrEqual(T a, T b) { return a <= b; }

template <typename T> __device__ T Neg(T x) { return T(-Wrapping(x)); }
template <typename T> __device__ T Sign(T x) { return IsNan(x) ? x : T(x > 0) - T(x < 0); }
template <typename T> __device__ T Relu(T x) { return x < 0 ? T{0} : x; }
template <typename T> __device__ T Not(T x) { return kIsSame<T, Bool> ? x ^ 1 : ~x; }
template <typename T> __device__ T Floor(T x) { return floor(x); }
template <typename T> __device__ T Ceil(T x) { return ceil(x); }
template <typename T> __device__ T Round(T x) { return rint(x); }
template <typename T> __device__ T Sqrt(T x) { return sqrt(x); }
template <typename T> __device__ T Exp(T x) { return exp(x); }
template <typename T> __device__ T Log(T x) { return log(x); }
template <typename T> __device__ T Sin(T x) { return sin(x); }
template <typename T> __device__ T Cos(T x) { return cos(x); }
template <typename T> __device__ T Tanh(T x) { return tanh(x); }
template <typename T> __device__ T Erf(T x) { return erf(x); }
template <typename T> __device__ T Sigmoid(T x) { return 1 / (1 + exp(-x)); }
template <typename T> __device__ T Softplus(T x) { return Max(T{0}, x) + log1p(exp(-fabs(x))); }
// clang-format on

template <typename T>
__device__ T Abs(T x) {
  if constexpr (kIsReal<T>) {
    return fabs(x);
  } else {
    return x < 0 ? Neg(x) : x;
  }
}

// Dividing the lowest integer by -1 would overflow.
template <typename T>
__device__ T Div(T a, T b) {
  return !kIsReal<T> && b == -1 ? Neg(a) : a / b;
}

template <typename T>
__device__ T Remainder(T a, T b) {
  if constexpr (kIsReal<T>) {
    return fmod(a, b);
  } else {
    return b == -1 ? 0 : a % b;
  }
}

template <typename T>
__device__ T Mod(T a, T b) {
  const T rest = Remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T>
__device__ T Pow(T base, T exponent) {
  if constexpr (kIsReal<T>) {
    const T power = pow(base, exponent);
    // CUDA's pow may be two ULPs off, which matters when the result is then truncated to an
    // integer. So small float64 powers of whole numbers are computed exactly, in integers.
    const bool is_small = fabs(power) >= 1 && fabs(power) < 9e15 && exponent >= 1 && exponent < 64;
    if (sizeof(T) == 8 && is_small && static_cast<Int64>(base) == base &&
        static_cast<Int64>(exponent) == exponent) {
      return static_cast<T>(Pow<Int64>(static_cast<Int64>(base), static_cast<Int64>(exponent)));
    }
    return power;
  } else {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    T power = 1;
    for (Uint64 bits = Wrapping(exponent); bits != 0; bits /= 2, base = Mul(base, base)) {
      if (bits % 2 != 0) power = Mul(power, base);
    }
    return power;
  }
}

template <typename T>
__device__ T Select(Bool condition, T if_true, T if_false) {
  return condition != 0 ? if_true : if_false;
}

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_ARITHMETIC_CUH_
