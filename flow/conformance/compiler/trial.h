// A test harness that compiles a small model for several devices and settings, runs the model, and
// compares the outputs with ONNX Runtime's.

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
  kSim,  // The simulated device, with cached tables.
  kSimUnoptimized,
  kSimWithFewKernels,  // The device lacks Softmax, Gather, TopK and Tanh.
};

enum class Reference : uint8_t { kOnnxRuntime, kUnoptimized };

using Tensors = std::vector<Tensor>;
using AxisLengths = std::map<std::string, int64_t>;

// A model under test. By default the fallback is off, so a model that needs it fails to load. The
// model's text is as for WriteModel, in opset 23 unless the text has a header. In addition, the
// text may leave out the graph's name and may have constants among its operands:
//
//   (int64[N] ids) => (y) {
//     rows = Gather($table[50, 4], ids)    A weight of whole numbers in [-3, 3], also called table.
//     sums = ReduceSum(rows, #[1])         An int64 vector. #1 is an int64 and #1.0 a float32.
//     y = Mul(sums, #0.5)
//   }
class Trial {
 public:
  explicit Trial(std::string_view text, Initializers initializers = {});

  // Lets later loads use the fallback for operators that Larder lacks.
  void AllowFallback() { fallback_ = true; }

  // Makes later loads take these optional inputs, in this order, after the required inputs. The
  // names must be in ascending order.
  void Supply(std::vector<std::string> names) { supplied_ = std::move(names); }

  absl::StatusOr<std::shared_ptr<const Model>> Load(Way way = Way::kCpu);
  absl::Status LoadInOnnxRuntime();

  // Describes each instruction of the run section, as in "dense+bias" or "lookup{sum}". If the
  // model fails to load, the only entry is the error. With `places`, each entry starts with "cpu "
  // or "sim:0 ".
  std::vector<std::string> Actions(Way way = Way::kCpu, bool places = false);

  // Makes repeatable random inputs: floats are whole numbers in [-3, 3], and integers lie in
  // [0, 4]. A key of `lengths` is an axis's name, or has the form "x[1]" for axis 1 of the input x,
  // whatever that axis's name.
  absl::StatusOr<Tensors> MakeInputs(const AxisLengths& lengths);

  absl::StatusOr<Tensors> Run(const Tensors& inputs, Way way = Way::kCpu);

  // Checks that the model gives the reference's outputs in every Way. Returns an Unknown error if
  // ONNX Runtime fails.
  absl::Status Compare(const Tensors& inputs, Reference reference = Reference::kOnnxRuntime);
  absl::Status CompareAt(const AxisLengths& lengths, Reference reference = Reference::kOnnxRuntime);

  // Splits the batch before each of the rows in `cuts`, which ascend, as the model's signature
  // describes. Returns an Internal error unless the parts give the same outputs as the whole batch.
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
