#include <string>
#include <vector>

#include "absl/log/check.h"
#include "base/testing/temp_folder.h"
#include "flow/synthetic/dlrm.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class CtlTest : public ::testing::Test {
 protected:
  CtlTest() { CHECK_OK(WriteDlrm({.bags = true, .tables = 2, .rows = 400, .top = {8}}, model_)); }

  ProcessResult Ctl(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {PathBesideThisBinary("../larder-ctl").value(),
                                         "--cache_dir=" + cache_.path()});
    return RunProcess(arguments).value();
  }

  TempFolder folder_;
  TempFolder cache_;
  std::string model_ = folder_.PathOf("model.onnx");
};

TEST_F(CtlTest, ShowsAModel) {
  const ProcessResult result = Ctl({"model", model_, "--device=sim:0", "--device_cache=10%"});
  EXPECT_EQ(result.exit_status, 0) << result.err;
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex(R"(dense +float32\[batch, 13\])"),
                    ContainsRegex("indices_1 .* in bags that start at offsets_1"),
                    ContainsRegex(R"(click_probability +float32\[batch, 1\])"),
                    ContainsRegex("tables.1.weight +400 +64 +float32 +100.* KiB +sim:0 +cached"),
                    HasSubstr("ROWS\nindependent"), ContainsRegex("PROGRAM\n.+")));
}

TEST_F(CtlTest, ShowsAGroupAndItsLayout) {
  EXPECT_THAT(Ctl({"model", model_, "--device=sim:0,sim:1"}).out,
              AllOf(ContainsRegex("tables.0.weight [^\n]* sim:0 +resident"),
                    ContainsRegex("tables.1.weight [^\n]* sim:1 +resident"),
                    ContainsRegex("sim:0 +1 +100[^\n]* KiB +pools its rows and runs the kernels\n"),
                    ContainsRegex("sim:1 +1 +100[^\n]* KiB +pools its rows *\n")));
}

TEST_F(CtlTest, ListsDevices) {
  const ProcessResult result = Ctl({"devices"});
  EXPECT_EQ(result.exit_status, 0) << result.err;
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex("\ncpu +[0-9.]+ [MGT]iB"), ContainsRegex("\nsim:0 +4.* GiB")));
}

TEST_F(CtlTest, ListsVerifiesAndPrunesTheCache) {
  EXPECT_THAT(Ctl({"cache", "list"}).out, StartsWith("0 entries"));
  ASSERT_EQ(Ctl({"model", model_}).exit_status, 0);
  EXPECT_THAT(Ctl({"cache", "list"}).out, AllOf(HasSubstr("model.onnx"), HasSubstr("1 entry")));
  EXPECT_EQ(Ctl({"cache", "verify"}).exit_status, 0);
  EXPECT_THAT(Ctl({"cache", "prune"}).out, HasSubstr("kept 1 entry"));

  for (const std::string& name : cache_.List()) cache_.Write(name, "damage");
  const ProcessResult verified = Ctl({"cache", "verify"});
  EXPECT_EQ(verified.exit_status, 1);
  EXPECT_THAT(verified.err, HasSubstr("1 entry damaged"));
  EXPECT_THAT(Ctl({"cache", "prune"}).out, StartsWith("Removed 1 entry"));

  ASSERT_EQ(Ctl({"model", model_}).exit_status, 0);
  EXPECT_THAT(Ctl({"cache", "prune", "--max_size=0"}).out, StartsWith("Removed 1 entry"));
}

TEST_F(CtlTest, SaysWhatItNeeds) {
  EXPECT_THAT(Ctl({"cache"}).err,
              HasSubstr("needs one of: model MODEL.onnx, size MODEL.onnx, quantize"));
  const std::string binary = PathBesideThisBinary("../larder-ctl").value();
  EXPECT_THAT(RunProcess({binary, "cache", "list", "--cache_dir=off"})->err,
              HasSubstr("the compile cache is off"));
  EXPECT_EQ(Ctl({"model", folder_.PathOf("absent.onnx")}).exit_status, 1);
}

}  // namespace
}  // namespace larder
