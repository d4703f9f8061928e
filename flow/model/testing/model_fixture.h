// Helpers for tests that load models: random tensors, a small ranking model with a reference
// implementation, and a fixture that writes and loads ONNX files.

#ifndef LARDER_FLOW_MODEL_TESTING_MODEL_FIXTURE_H_
#define LARDER_FLOW_MODEL_TESTING_MODEL_FIXTURE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "base/testing/temp_folder.h"
#include "device/tensor.h"
#include "flow/graph/testing/model_file.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "gtest/gtest.h"

namespace larder {

// The values lie between 0.5 and 1.5, so that they can also serve as variances.
Tensor RandomFloats(Shape shape, uint64_t seed);
Tensor RandomIds(Shape shape, int64_t limit, uint64_t seed);

std::vector<float> FloatsOf(const Tensor& tensor);

// Runs the model, and returns a string that is equal for outputs of the same types, shapes and
// bits. Fails the test if the run fails.
std::string BitsOfRun(const Model& model, absl::Span<const Tensor> inputs);

// Pools ids from one table, and passes that through a dense layer and a batch norm.
struct Ranker {
  static constexpr int64_t kRows = 500;
  static constexpr int64_t kWidth = 8;
  static constexpr std::string_view kText = R"(
      ranker (int64[N, 3] ids) => (float[N, 4] score) <int64[1] axes = {1}> {
        rows = Gather(table, ids)
        pooled = ReduceSum<keepdims = 0>(rows, axes)
        dense = Gemm<alpha = 0.25>(pooled, weight)
        normal = BatchNormalization(dense, scale, bias, mean, variance)
        score = Relu(normal)
      })";

  static Initializers Weights(uint64_t seed);
  static std::vector<Tensor> Inputs(int64_t rows, uint64_t seed);
  // The expected scores, computed with plain loops.
  static std::vector<float> Score(const Initializers& weights, const Tensor& ids);
};

// The helpers abort on failure.
class ModelFixture : public ::testing::Test {
 protected:
  // The runtime has two threads and, unless `options` name backends, the sim backend.
  static std::unique_ptr<Runtime> NewRuntime(RuntimeOptions options = {});

  std::string Write(std::string_view text, const Initializers& weights = {},
                    const std::string& name = "model.onnx") const {
    return WriteModel(folder_.path(), text, weights, {.name = name});
  }

  // Loads the model into a new runtime that uses the test's compile cache. Fills in `report_`.
  std::shared_ptr<const Model> LoadAfresh(const std::string& path, LoadOptions load = {},
                                          RuntimeOptions options = {});

  TempFolder folder_;
  LoadReport report_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TESTING_MODEL_FIXTURE_H_
