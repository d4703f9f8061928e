// Defines the CUDA keywords and built-in functions that Larder's kernels use, so that the test
// double can compile the kernels with the host's compiler.

#include "device/cuda/testing/module_interface.h"

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
// One block runs at a time.
#define __shared__ static

#define LARDER_EXPORT extern "C" __attribute__((visibility("default")))

LARDER_EXPORT const larder::cuda_double::ThreadView* larder_thread;
const larder::cuda_double::ThreadView* larder_thread;

#define threadIdx (larder_thread->thread)
#define blockIdx (larder_thread->block)
#define gridDim (larder_thread->grid_size)
#define __syncthreads() larder_thread->synchronize_block()

// Converting this to a pointer reveals the size and alignment of the access, which the double
// checks.
struct GlobalAddress {
  template <typename T>
  [[gnu::always_inline]] operator T*() const {
    return static_cast<T*>(larder_thread->access(address, sizeof(T), alignof(T)));
  }

  unsigned long long address;
};

#define __cvta_global_to_generic(address) \
  GlobalAddress { address }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lane_bits) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  bits = larder_thread->shuffle_xor(mask, bits, lane_bits);
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

inline unsigned long long atomicMin(unsigned long long* cell, unsigned long long value) {
  const unsigned long long old = *cell;
  if (value < old) *cell = value;
  return old;
}

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

#define LARDER_MATH(name)                   \
  template <typename... Rest>               \
  float name(float x, Rest... rest) {       \
    return __builtin_##name##f(x, rest...); \
  }                                         \
  template <typename... Rest>               \
  double name(double x, Rest... rest) {     \
    return __builtin_##name(x, rest...);    \
  }

LARDER_MATH(ceil)
LARDER_MATH(cos)
LARDER_MATH(erf)
LARDER_MATH(exp)
LARDER_MATH(fabs)
LARDER_MATH(floor)
LARDER_MATH(fma)
LARDER_MATH(fmod)
LARDER_MATH(log)
LARDER_MATH(log1p)
LARDER_MATH(pow)
LARDER_MATH(rint)
LARDER_MATH(sin)
LARDER_MATH(sqrt)
LARDER_MATH(tanh)

template <typename Argument, void (*kKernel)(Argument)>
void RunKernel(const void* argument) {
  kKernel(*static_cast<const Argument*>(argument));
}

template <auto kKernel, typename Argument>
constexpr larder::cuda_double::KernelInfo DescribeKernel(void (*)(Argument), unsigned max_threads) {
  static_assert(sizeof(Argument) <= 4096, "a kernel's parameters are limited to 4 KiB");
  return {RunKernel<Argument, kKernel>, sizeof(Argument), max_threads};
}

#define LARDER_DESCRIBE(name, max_threads)                          \
  LARDER_EXPORT const larder::cuda_double::KernelInfo name##_info = \
      DescribeKernel<name>(name, max_threads);
