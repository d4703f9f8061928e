// Selects the instruction sets that Highway compiles each kernel for. Include it before any Highway
// header.

#ifndef LARDER_DEVICE_CPU_SIMD_TARGETS_H_
#define LARDER_DEVICE_CPU_SIMD_TARGETS_H_

// Each extra target compiles every kernel once more, and the targets left out would add little
// speed. Kernels keep vectors in arrays, which rules out the targets whose vectors have no fixed
// size.
#define LARDER_COMMON_TARGETS \
  (HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR)

// A file that multiplies bytes defines this macro first, to add the target that has VNNI.
#ifdef LARDER_USES_INTEGER_PRODUCTS
#define HWY_DISABLED_TARGETS ~(LARDER_COMMON_TARGETS | HWY_AVX3_DL)
#else
#define HWY_DISABLED_TARGETS ~LARDER_COMMON_TARGETS
#endif

#endif  // LARDER_DEVICE_CPU_SIMD_TARGETS_H_
