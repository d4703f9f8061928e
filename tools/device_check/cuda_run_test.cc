// The unmodified larder-run, on the doubles of NVIDIA's libraries.

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "flow/reference/tolerance.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_files.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using CudaRun = RunFixture;

TEST_F(CudaRun, ScoresAsTheCpuDoesWithTheSameBitsAtAnyCacheSize) {
  setenv("LD_LIBRARY_PATH", std::filesystem::absolute("device/cuda/testing/lib").c_str(), 1);
  const DlrmSpec spec = {.tables = 5, .rows = 500, .width = 12, .bottom = {20}, .top = {30}};
  LARDER_ASSERT_OK(WriteDlrm(spec, folder_.PathOf("model.onnx")));
  LARDER_ASSERT_OK(WriteDlrmRequests(spec, 300, folder_.PathOf("in.csv")));
  const auto score = [&](const std::string& output, std::vector<std::string> flags) {
    flags.insert(flags.end(),
                 {"model.onnx", "--input=in.csv", "--output=" + output, "--batch_size=64"});
    const RunStats stats = Succeed(flags);
    return stats.tables().empty() ? ""
                                  : stats.tables(0).device() + " " + stats.tables(0).placement();
  };
  score("cpu.csv", {});
  ASSERT_EQ(score("resident.csv", {"--device=cuda:0"}), "cuda:0 resident");
  LARDER_EXPECT_OK(CheckWithinTolerance({ReadScores("resident.csv")}, {ReadScores("cpu.csv")}));
  for (const char* cache : {"--device_cache=10%", "--device_cache=1KiB"}) {
    ASSERT_EQ(score("cached.csv", {"--device=cuda:0", cache}), "cuda:0 cached");
    EXPECT_EQ(Read("cached.csv"), Read("resident.csv")) << cache;
  }
}

}  // namespace
}  // namespace larder
