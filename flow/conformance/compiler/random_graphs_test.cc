#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "flow/conformance/compiler/random_graph.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

void ExpectGraphAgrees(uint32_t count, Export style) {
  const std::vector<uint32_t> seeds = Seeds(count);
  uint32_t refused = 0;
  for (const uint32_t seed : seeds) {
    const RandomGraph graph = MakeRandomGraph(seed, style);
    Trial trial(graph.text);
    trial.Supply(graph.supplied);
    for (size_t i = 0; i < graph.lengths.size(); ++i) {
      const absl::Status verdict =
          trial.CompareAt(graph.lengths[i], graph.defeats_reference[i] ? Reference::kUnoptimized
                                                                       : Reference::kOnnxRuntime);
      // ONNX Runtime refuses some empty tensors, which the first lengths never lead to, and some
      // axes that share a name.
      if (absl::IsUnknown(verdict) && (i > 0 || style == Export::kCareless)) {
        ++refused;
      } else if (!verdict.ok()) {
        ADD_FAILURE() << "seed " << seed << ": " << verdict << "\n" << graph.text;
        break;
      }
    }
  }
  testing::Test::RecordProperty("refused_by_onnx_runtime", static_cast<int>(refused));
  EXPECT_LT(refused,
            seeds.size() * kRandomGraphBatches.size() / (style == Export::kCareful ? 20 : 5));
}

TEST(RandomGraphsTest, AgreeWithOnnxRuntimeOnEachDeviceOptimisedOrNot) {
  ExpectGraphAgrees(300, Export::kCareful);
}

TEST(RandomGraphsTest, AgreeWithOnnxRuntimeHoweverCarelesslyExported) {
  ExpectGraphAgrees(100, Export::kCareless);
}

// Ways through ONNX Runtime and back that change nothing. $0 is a result and $1 the rest of its
// line.
constexpr std::array<std::string_view, 3> kDetours = {
    R"($0_in $1
      $0_shape = Shape($0_in)
      $0_flat = Reshape($0_in, #[-1])
      $0_padded = Pad<mode="edge">($0_flat, #[0,0])
      $0 = Reshape<allowzero=1>($0_padded, $0_shape)
    )",
    // The result's sizes are then known only at run time.
    R"($0_in $1
      $0_shape = Shape($0_in)
      $0_padded = Pad<mode="edge">($0_shape, #[0,0])
      $0 = Reshape<allowzero=1>($0_in, $0_padded)
    )",
    // And here its rank.
    R"($0_in $1
      $0_two = SequenceConstruct($0_in, $0_in)
      $0_one = SequenceErase($0_two)
      $0 = SequenceAt($0_one, #0)
    )"};

std::string WithDetours(std::string_view text, uint32_t seed) {
  std::mt19937 random(seed);
  std::string result;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const size_t name_end = line.starts_with("  ") ? line.find_first_of(" ,", 2) : line.npos;
    const auto choice = random() % 32;
    if (name_end == line.npos || choice > 8) {
      absl::StrAppend(&result, line, "\n");
    } else {
      absl::SubstituteAndAppend(&result, kDetours[choice / 4], line.substr(2, name_end - 2),
                                line.substr(name_end));
    }
  }
  return result;
}

TEST(RandomGraphsTest, AgreeWithOnnxRuntimeWhenCutIntoStepsAtRandom) {
  const std::vector<uint32_t> seeds = Seeds(60);
  uint32_t cut_twice = 0;
  for (const uint32_t seed : seeds) {
    const Export style = seed % 4 == 0 ? Export::kCareless : Export::kCareful;
    const RandomGraph graph = MakeRandomGraph(seed, style);
    const std::string text = WithDetours(graph.text, seed);
    Trial trial(text);
    trial.Supply(graph.supplied);
    trial.AllowFallback();
    for (size_t i = 0; i < kRandomGraphBatches.size(); ++i) {
      if (graph.defeats_reference[i]) continue;
      const absl::Status verdict = trial.CompareAt(graph.lengths[i]);
      EXPECT_TRUE(verdict.ok() ||
                  (absl::IsUnknown(verdict) && (i > 0 || style == Export::kCareless)))
          << "seed " << seed << ": " << verdict << "\n"
          << text;
    }
    const auto model = trial.Load();
    cut_twice += model.ok() && absl::StrContains((*model)->DescribeProgram(), "step 5") ? 1 : 0;
  }
  EXPECT_GE(cut_twice, seeds.size() / 4);
}

}  // namespace
}  // namespace larder
