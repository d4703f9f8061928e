// PyTorch as a contestant, in a child process.

#ifndef LARDER_TOOLS_BENCH_TORCH_DLRM_H_
#define LARDER_TOOLS_BENCH_TORCH_DLRM_H_

#include <string>

#include "absl/status/statusor.h"
#include "tools/bench/harness/duel.h"

namespace larder {

// Scores the generated dlrm_bags at `model`. `python` must have torch and onnx. The child does its
// own timing, so that moving tensors is not counted, and ends with the last copy of the contestant.
absl::StatusOr<Contestant> StartTorchDlrm(const std::string& python, const std::string& model,
                                          int threads);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_TORCH_DLRM_H_
