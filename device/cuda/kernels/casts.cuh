// The element types of the CUDA kernels, and the casts between them. NVRTC comes without CUDA's
// headers, so float16 and bfloat16 are converted by hand here.

#ifndef LARDER_DEVICE_CUDA_KERNELS_CASTS_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_CASTS_CUH_

#include "device/cuda/kernels/arguments.h"

namespace larder::cuda {

using Int8 = signed char;
using Int16 = short;
using Int32 = int;
using Int64 = Int;
using Uint8 = unsigned char;
using Uint16 = unsigned short;
using Uint32 = unsigned int;
using Uint64 = unsigned long long;
using Float32 = float;
using Float64 = double;
using Bool = Uint8;

struct Float16 {
  Uint16 bits;
};

struct Bfloat16 {
  Uint16 bits;
};

template <typename A, typename B>
constexpr bool kIsSame = false;
template <typename A>
constexpr bool kIsSame<A, A> = true;

template <typename T>
constexpr bool kIsReal = kIsSame<T, float> || kIsSame<T, double>;

template <typename T>
__device__ T Highest() {
  if constexpr (kIsReal<T>) {
    return __uint_as_float(0x7F800000);
  } else {
    return static_cast<T>(~0ULL >> (64 - 8 * sizeof(T) + (static_cast<T>(-1) < T{1} ? 1 : 0)));
  }
}

template <typename T>
__device__ T Lowest() {
  if constexpr (kIsReal<T>) {
    return -Highest<T>();
  } else {
    return static_cast<T>(~Highest<T>());
  }
}

// Converts exactly to a type that C++ can do arithmetic in.
template <typename T>
__device__ T Widen(T x) {
  return x;
}

__device__ inline float Widen(Bfloat16 x) { return __uint_as_float(Uint32{x.bits} << 16); }

__device__ inline float Widen(Float16 x) {
  const Uint32 sign = (x.bits & 0x8000U) << 16;
  const Uint32 rest = (x.bits & 0x7FFFU) << 13;
  if (rest >= 0x0F800000) return __uint_as_float(sign | 0x7F800000 | rest);
  // Moves the exponent's bias from 15 to 127, and normalises a subnormal.
  return __uint_as_float(sign | rest) * 0x1p112F;
}

// Both round to the nearest, and halves to even.

__device__ inline Bfloat16 ToBfloat16(float x) {
  const Uint32 bits = __float_as_uint(x);
  const Uint32 rounded = x != x ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return {static_cast<Uint16>(rounded >> 16)};
}

__device__ inline Float16 ToFloat16(double x) {
  const double size = fabs(x);
  const Int bits = __double_as_longlong(size);
  Int rest = 0x7E00;
  if (size >= 65520) {
    rest = 0x7C00;
  } else if (size >= 0x1p-14) {
    rest = ((bits + (Int{1} << 41) - 1 + (bits >> 42 & 1)) >> 42) - ((1023 - 15) << 10);
  } else if (size == size) {
    rest = static_cast<Int>(rint(size * 0x1p24));
  }
  return {static_cast<Uint16>(__double_as_longlong(x) < 0 ? rest | 0x8000 : rest)};
}

template <typename To, typename From>
__device__ To Cast(From from) {
  auto x = Widen(from);
  using Wide = decltype(x);
  if constexpr (kIsSame<To, Float16>) {
    return ToFloat16(static_cast<double>(x));
  } else if constexpr (kIsSame<To, Bfloat16>) {
    return ToBfloat16(static_cast<float>(x));
  } else if constexpr (kIsReal<Wide> && !kIsReal<To>) {
    if (x != x) return 0;
    if (x <= static_cast<Wide>(Lowest<To>())) return Lowest<To>();
    return x >= static_cast<Wide>(Highest<To>()) ? Highest<To>() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename From>
__device__ Bool IsTrue(From x) {
  return Widen(x) != 0;
}

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_CASTS_CUH_
