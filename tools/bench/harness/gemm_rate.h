// Measures the CPU's peak rate of matrix multiplication, as the upper bound for the speed of a
// model's dense layers.

#ifndef LARDER_TOOLS_BENCH_HARNESS_GEMM_RATE_H_
#define LARDER_TOOLS_BENCH_HARNESS_GEMM_RATE_H_

#include "absl/status/statusor.h"

namespace larder {

// The best rate, in floating-point operations a second, at which `threads` threads multiply large
// float32 matrices with packed weights.
absl::StatusOr<double> MeasureGemmRate(int threads, double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_GEMM_RATE_H_
