// Counts the arithmetic of a model's matrix products, so that a time can be set against the
// machine's GEMM rate.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_OPERATION_COUNT_H_
#define LARDER_TOOLS_BENCH_INFERENCE_OPERATION_COUNT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

// Returns the multiplications and additions that the products of the ONNX model at `path` take for
// these inputs, as the model is written: work that the optimiser saves is counted too. Fails for a
// model that needs the fallback, or a variant for these inputs.
absl::StatusOr<double> CountProductOperations(const std::string& path,
                                              absl::Span<const Tensor> inputs);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_OPERATION_COUNT_H_
