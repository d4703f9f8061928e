#include "flow/synthetic/dlrm.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/synthetic/dlrm_requests.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::Lt;

Tensor Score(const DlrmSpec& spec, const std::string& path) {
  CHECK_OK(WriteDlrm(spec, path));
  const auto session = OnnxRuntimeSession::Create(path, /*threads=*/1);
  CHECK_OK(session.status());
  return (*session)->Run(DlrmRequests(spec, 1).NextBatch(32)).value()[0];
}

TEST(Dlrm, GivesVariedUnsaturatedScoresWhereverItsTablesLie) {
  for (const bool bags : {false, true}) {
    const TempFolder folder;
    const Tensor inside = Score({.bags = bags, .rows = 99}, folder.PathOf("a.onnx"));
    const Tensor outside =
        Score({.bags = bags, .rows = 99, .max_file_bytes = 0}, folder.PathOf("b.onnx"));
    EXPECT_THAT(folder.List(), ElementsAre("a.onnx", "b.onnx", "b.onnx.data"));
    EXPECT_EQ(TensorText(inside), TensorText(outside));
    EXPECT_THAT(inside.shape(), ElementsAre(32, 1));
    EXPECT_THAT(inside.values<float>(), Each(AllOf(Gt(0.02), Lt(0.98))));
    const auto [least, most] = std::ranges::minmax(inside.values<float>());
    EXPECT_GT(most - least, 0.05);
  }
}

TEST(Dlrm, DependsOnlyOnItsSeed) {
  const TempFolder folder;
  const auto bytes = [&](uint64_t seed) {
    CHECK_OK(WriteDlrm({.tables = 2, .rows = 5000, .seed = seed}, folder.PathOf("m.onnx")));
    return ReadFile(folder.PathOf("m.onnx")).value();
  };
  EXPECT_TRUE(bytes(1) == bytes(1));
  EXPECT_FALSE(bytes(1) == bytes(2));
}

TEST(DlrmRequests, FollowZipfsLawOverAllRows) {
  const DlrmSpec spec = {.bags = true, .tables = 1, .rows = 100};
  const Tensor ids = DlrmRequests(spec, 1).NextBatch(10'000)[1];
  std::vector<double> counts(spec.rows);
  for (const int64_t id : ids.values<int64_t>()) ++counts.at(id);
  std::ranges::sort(counts, std::greater());
  EXPECT_GT(counts.back(), 0);
  EXPECT_NEAR(std::log(counts[0] / counts[9]) / std::log(10), 1.05, 0.02);
}

}  // namespace
}  // namespace larder
