// Runs larder-bench's synthetic DLRM in PyTorch, in a child process, so that PyTorch can be timed
// beside Larder.

#ifndef LARDER_TOOLS_BENCH_TORCH_DLRM_H_
#define LARDER_TOOLS_BENCH_TORCH_DLRM_H_

#include <string>

#include "absl/status/statusor.h"
#include "tools/bench/harness/time_in_turns.h"

namespace larder {

// `model` is the path of a generated dlrm_bags, and `python` must have torch and onnx. The child
// times itself, so that moving tensors between the processes is not counted. The child ends when
// the last copy of the contestant is destroyed.
absl::StatusOr<Contestant> StartTorchDlrm(const std::string& python, const std::string& model,
                                          int threads);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_TORCH_DLRM_H_
