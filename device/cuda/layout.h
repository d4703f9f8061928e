// Converts the strided tensor views of a launch into the argument structures of
// kernels/arguments.h, and chooses how the GPU's threads divide the elements.

#ifndef LARDER_DEVICE_CUDA_LAYOUT_H_
#define LARDER_DEVICE_CUDA_LAYOUT_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "device/cuda/blas.h"
#include "device/cuda/kernels/arguments.h"
#include "device/tensor.h"

namespace larder::cuda {

StridedOperand OperandOf(const TensorView& view);

// Orders the axes so that neighbouring threads write neighbouring elements of the first operand.
// Merges adjacent axes that are contiguous with each other in every operand, and rewrites the
// operands' strides to match.
Walk PlanWalk(absl::Span<const int64_t> shape, absl::Span<StridedOperand> operands, bool in_quads);

// `view` is [outer, n, inner].
LineOperand LinesOf(const TensorView& view);

// Chooses teams of threads whose reads coalesce, and whose members have about `share` elements
// each.
LineArguments PlanLines(const TensorView& input, const TensorView& output, int64_t share);

MatMulArguments PlanMatMul(const TensorView& a, const TensorView& b, const TensorView& output);

// Describes a float32 product for cuBLAS, or returns nothing if cuBLAS cannot address its operands.
// The product's output must not be empty.
std::optional<Gemm> AsGemm(const MatMulArguments& product);

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_LAYOUT_H_
