// The callback through which the executor reads a model's weights when it loads a program. The
// executor therefore needs no knowledge of ONNX files.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_WEIGHT_READER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_WEIGHT_READER_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "device/tensor.h"

namespace larder::program {

// Fills a contiguous view of host memory with the named weight. Fails if there is no such weight,
// or if its type or shape is not the view's.
using WeightReader = absl::FunctionRef<absl::Status(std::string_view name, const TensorView& into)>;

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_WEIGHT_READER_H_
