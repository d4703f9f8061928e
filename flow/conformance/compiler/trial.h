// Compiling and running small models, and comparing them with ONNX Runtime.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_TRIAL_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_TRIAL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/testing/temp_folder.h"
#include "device/tensor.h"
#include "flow/graph/testing/model_file.h"
#include "flow/model/model.h"
#include "flow/reference/onnx_runtime.h"

namespace larder {

enum class Way : uint8_t {
  kCpu,
  kCpuUnoptimized,
  kSim,  // With cached tables.
  kSimUnoptimized,
  kSimWithFewKernels,  // It lacks Softmax, Gather, TopK and Tanh.
};

enum class Reference : uint8_t { kOnnxRuntime, kUnoptimized };

using Tensors = std::vector<Tensor>;
using AxisLengths = std::map<std::string, int64_t>;

// One model, which by default runs natively or not at all. The text is as for WriteModel, in opset
// 23 unless it has a header, but may leave out the graph's name and may have constants among its
// operands:
//
//   (int64[N] ids) => (y) {
//     rows = Gather($table[50, 4], ids)    A weight of whole numbers in [-3, 3], also called table.
//     sums = ReduceSum(rows, #[1])         An int64 vector. #1 is an int64 and #1.0 a float32.
//     y = Mul(sums, #0.5)
//   }
class Trial {
 public:
  explicit Trial(std::string_view text, Initializers initializers = {});

  // Lets the loads that follow use ONNX Runtime for what Larder lacks.
  void AllowFallback() { fallback_ = true; }

  // Makes the loads that follow take these optional inputs, in this order, after the others. The
  // names ascend.
  void Supply(std::vector<std::string> names) { supplied_ = std::move(names); }

  absl::StatusOr<std::shared_ptr<const Model>> Load(Way way = Way::kCpu);
  absl::Status LoadInOnnxRuntime();

  // What each instruction of the run section does, as "dense+bias" or "lookup{sum}"; or one entry,
  // the failure to load. With `places`, "cpu " or "sim:0 " comes first.
  std::vector<std::string> Actions(Way way = Way::kCpu, bool places = false);

  // Seeded: floats are whole numbers in [-3, 3], and integers lie in [0, 4]. A length under a key
  // such as "x[1]" goes to that axis of that input, whatever its name.
  absl::StatusOr<Tensors> MakeInputs(const AxisLengths& lengths);

  absl::StatusOr<Tensors> Run(const Tensors& inputs, Way way = Way::kCpu);

  // Whether every way gives what the reference gives. Unknown if ONNX Runtime fails.
  absl::Status Compare(const Tensors& inputs, Reference reference = Reference::kOnnxRuntime);
  absl::Status CompareAt(const AxisLengths& lengths, Reference reference = Reference::kOnnxRuntime);

  // Whether the batch's outputs are those of its parts, which are cut before each of the ascending
  // rows, in the way that the signature describes. Internal if not.
  absl::Status CompareWithParts(const Tensors& inputs, const std::vector<int64_t>& cuts,
                                Way way = Way::kCpu);

 private:
  TempFolder folder_;
  std::string path_;
  bool fallback_ = false;
  std::vector<std::string> supplied_;
  std::map<Way, std::shared_ptr<const Model>> models_;
  std::unique_ptr<OnnxRuntimeSession> reference_;
};

inline Tensor Integers(const std::vector<int64_t>& values) {
  return Tensor::Of<int64_t>({std::ssize(values)}, values);
}

inline Tensor Floats(const std::vector<float>& values) {
  return Tensor::Of<float>({std::ssize(values)}, values);
}

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_TRIAL_H_
