#include <cstdint>

#include "absl/status/status.h"
#include "flow/graph/testing/random_graph.h"
#include "flow/graph/testing/trial.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

// With --gtest_repeat and --gtest_shuffle each round has other graphs.
TEST(RandomGraphsTest, AgreeWithOnnxRuntimeOnEachDeviceOptimisedOrNot) {
  constexpr uint32_t kGraphs = 300;
  const uint32_t first =
      GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() * kGraphs : 0;
  uint32_t refused = 0;
  for (uint32_t seed = first; seed < first + kGraphs; ++seed) {
    const RandomGraph graph = MakeRandomGraph(seed);
    Trial trial(graph.text);
    for (size_t i = 0; i < kRandomGraphBatches.size(); ++i) {
      const AxisLengths lengths = {{"N", kRandomGraphBatches[i]}, {"S", kRandomGraphSteps[i]}};
      const absl::Status verdict = trial.CompareAt(
          lengths, graph.defeats_reference[i] ? Reference::kUnoptimized : Reference::kOnnxRuntime);
      // ONNX Runtime refuses some empty tensors, which the first lengths never lead to.
      if (absl::IsUnknown(verdict) && i > 0) {
        ++refused;
      } else if (!verdict.ok()) {
        ADD_FAILURE() << "seed " << seed << ": " << verdict << "\n" << graph.text;
        break;
      }
    }
  }
  RecordProperty("refused_by_onnx_runtime", static_cast<int>(refused));
  EXPECT_LT(refused, kGraphs * kRandomGraphBatches.size() / 20);
}

}  // namespace
}  // namespace larder
