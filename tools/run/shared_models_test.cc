// larder-run on models that PyTorch exported, against ONNX Runtime's saved outputs.

#include "base/testing/shared_models.h"

#include <dirent.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/reference/tolerance.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

std::vector<std::string> NamesIn(const std::string& folder, std::string_view part) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  PCHECK(listing != nullptr) << folder;
  std::vector<std::string> names;
  while (const dirent* entry = readdir(listing.get())) {
    if (absl::StrContains(entry->d_name, part)) names.emplace_back(entry->d_name);
  }
  EXPECT_THAT(names, Not(IsEmpty())) << folder;
  return names;
}

class SharedModel : public RunFixture, public ::testing::WithParamInterface<const char*> {
 protected:
  // Returns the bytes of all outputs.
  std::string ScoreAndCompare(const std::string& test_case, const std::vector<std::string>& flags,
                              std::string_view placement) {
    SCOPED_TRACE(absl::StrCat(test_case, " ", ShellCommand(flags)));
    const std::string root = SharedModelFolder(GetParam());
    const std::string output = absl::StrCat("out", runs_++, "/");
    std::vector<std::string> arguments = {root + "model.onnx", "--output=" + output,
                                          absl::StrCat("--input=", root, test_case, "/inputs")};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const RunStats stats = Succeed(arguments);
    if (stats.rows() == 0) return "";
    EXPECT_EQ(stats.fallback_ops_size(), 0);
    EXPECT_GT(stats.tables_size(), 0);
    for (const RunStats::Table& table : stats.tables()) {
      EXPECT_EQ(table.placement(), placement) << table.name();
    }
    const std::string expected = absl::StrCat(root, test_case, "/expected/");
    std::string bytes;
    for (const std::string& file : NamesIn(expected, ".npy")) {
      LARDER_EXPECT_OK(CheckWithinTolerance({ReadNpy(output + file)}, {ReadNpy(expected + file)}));
      bytes += Read(output + file);
    }
    return bytes;
  }

 private:
  int runs_ = 0;
};

TEST_P(SharedModel, MatchesOnEachDeviceWithTheSameBitsAtAnyCacheSize) {
  for (const std::string& test_case : NamesIn(SharedModelFolder(GetParam()), "case_")) {
    for (const char* device : {"--device=cpu", "--device=sim:0"}) {
      const std::string resident = ScoreAndCompare(test_case, {device}, "resident");
      for (const char* cache : {"--device_cache=10%", "--device_cache=4KiB"}) {
        EXPECT_TRUE(ScoreAndCompare(test_case, {device, cache}, "cached") == resident)
            << test_case << " " << device << " " << cache;
      }
    }
  }
}

TEST_P(SharedModel, MatchesInSmallBatchesWithPrefetch) {
  EXPECT_TRUE(ScoreAndCompare("case_2", {"--batch_size=30", "--device_cache=10%"}, "cached") ==
              ScoreAndCompare("case_2", {"--batch_size=30"}, "resident"));
}

INSTANTIATE_TEST_SUITE_P(All, SharedModel,
                         ::testing::Values("ncf", "dlrm", "dlrm_bags", "dlrm_bags_dynamo", "deepfm",
                                           "dcn_v2", "din", "two_tower"),
                         [](const auto& test) { return test.param; });

// Small inputs of kinds that are easy to get wrong.
class SharedCase : public RunFixture {
 protected:
  static std::string FolderOf(std::string_view name) {
    return absl::StrCat(SharedFolder(), "cases/", name, "/");
  }

  RunStats ExpectScores(std::string_view name, const char* input,
                        std::vector<std::string> flags = {}) {
    SCOPED_TRACE(name);
    const std::string root = FolderOf(name);
    flags.insert(flags.end(), {root + "model.onnx", "--input=" + root + input, "--output=out.npy"});
    RunStats stats = Succeed(flags);
    LARDER_EXPECT_OK(
        CheckWithinTolerance({ReadNpy("out.npy")}, {ReadNpy(root + "expected/score.npy")}));
    return stats;
  }
};

TEST_F(SharedCase, GivesWhatOnnxRuntimeGives) {
  for (const char* name : {"squeeze_varying_axis_wrong", "one_user_shared_batch_name",
                           "dlrm_stacked_offsets_shared_name", "input_without_rank"}) {
    ExpectScores(name, "inputs");
    ExpectScores(name, "inputs", {"--device=sim:0", "--device_cache=1KiB"});
  }
  ExpectScores("quant_dynamic_depends_on_batch", "input.csv");
  ExpectScores("parquet", "input.parquet");
}

TEST_F(SharedCase, MayHaveItsRowsOnAnyAxisAtAnyBatchSize) {
  for (const char* name :
       {"steps_first_csv", "lengths_csv", "dlrm_stacked_offsets_csv", "scalar_input_csv"}) {
    ExpectScores(name, "input.csv");
    ExpectScores(name, "input.csv", {"--batch_size=2"});
  }
  ExpectScores("dlrm_stacked_offsets_shared_name", "inputs", {"--batch_size=2"});
}

TEST_F(SharedCase, MayBeRawCriteo) {
  const std::string root = FolderOf("criteo_raw");
  const ProcessResult result =
      Run({root + "model.onnx", "--input=" + root + "input.csv", "--output=out.npy",
           "--columns=label,I1..I2,C1", "--bind=dense=I1..I2,cat=C1", "--fill=I1..I2=0,C1=0",
           "--hex=C1"});
  EXPECT_EQ(result.err,
            "larder-run: warning: filled 3 empty cells: 1 in 'C1', 1 in 'I1', 1 in 'I2'\n");
  LARDER_EXPECT_OK(
      CheckWithinTolerance({ReadNpy("out.npy")}, {ReadNpy(root + "expected/score.npy")}));
}

TEST_F(SharedCase, HasCachedTablesAndNoFallbackHoweverItsRowsAreKept) {
  for (const char* name :
       {"quant_int8_not_cached", "quant_4bit_not_cached", "normalized_table_not_cached",
        "embed_layer_norm_not_cached", "fp16_beyond_tolerance"}) {
    for (const char* device : {"--device=cpu", "--device=sim:0"}) {
      ExpectScores(name, "inputs", {device, "--fallback=false"});
      const std::string resident = Read("out.npy");
      const RunStats stats = ExpectScores(name, "inputs", {device, "--device_cache=10%"});
      ASSERT_GT(stats.tables_size(), 0) << name;
      EXPECT_EQ(stats.tables(0).placement(), "cached") << name;
      EXPECT_TRUE(Read("out.npy") == resident) << name << " " << device;
    }
  }
}

TEST_F(SharedCase, WithoutAHeaderNeedsItsColumnsNamed) {
  const std::string root = FolderOf("headerless_bind_by_number");
  ExpectFailure({root + "model.onnx", "--input=" + root + "input.csv", "--output=out.npy",
                 "--bind=user=1,item=2"},
                {"header", "--columns"});
  ExpectScores("headerless_bind_by_number", "input.csv", {"--columns=user,item,rating,time"});
}

using SharedCsv = RunFixture;

TEST_F(SharedCsv, ReproducesTheExpectedScoresAndThenHitsTheCompileCache) {
  const std::string root = SharedModelFolder("ncf");
  for (const std::string outcome : {"miss", "hit"}) {
    const std::string output = outcome + ".csv";
    const RunStats stats =
        Succeed({root + "model.onnx", "--input=" + root + "pairs.csv", "--output=" + output});
    EXPECT_EQ(stats.compile_cache(), outcome);
    EXPECT_THAT(Read(output), StartsWith("score\n"));
    LARDER_EXPECT_OK(
        CheckWithinTolerance({ReadScores(output)}, {ReadScores(root + "pairs.expected.csv")}));
  }
}

}  // namespace
}  // namespace larder
