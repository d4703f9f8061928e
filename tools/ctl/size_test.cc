// Compares what `larder-ctl size` predicts with what larder-run then reports.

#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/numbers/hash.h"
#include "flow/graph/testing/model_file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

// Two lookups share `items`, one of them through a hash.
constexpr std::string_view kSharedItems = R"(
    g (int64[N] user, int64[N] item, int64[N] query) => (float[N] y)
        <int64 buckets = {200000}, int64[1] last = {1}> {
      bucket = Mod(query, buckets)
      asked = Gather(items, bucket)
      shown = Gather(items, item)
      who = Gather(users, user)
      all = Concat<axis = 1>(asked, shown, who)
      y = ReduceSum<keepdims = 0>(all, last)
    })";

class SizeTest : public RunFixture {
 protected:
  static constexpr int64_t kItems = 200'000;
  static constexpr int64_t kUsers = 50'000;

  SizeTest() {
    WriteModel(folder_.path(), kSharedItems,
               {{"items", Zeros(kItems, 8)}, {"users", Zeros(kUsers, 2)}});
  }

  static Tensor Zeros(int64_t rows, int64_t width) {
    return Tensor::Of<float>({rows, width}, std::vector<float>(rows * width));
  }

  static int64_t KeyOf(int64_t user) { return static_cast<int64_t>(Mix(user)); }

  // The ids follow Zipf's law. Half the items are given as negative ids.
  void WriteSample(int rows, bool keyed_users = false) const {
    std::mt19937_64 random(1);
    const auto draw = [&](int64_t limit) {
      return static_cast<int64_t>(std::pow(limit, static_cast<double>(random() >> 11) * 0x1p-53)) -
             1;
    };
    std::string text = "user,item,query\n";
    for (int row = 0; row < rows; ++row) {
      const int64_t user = draw(kUsers);
      const int64_t item = draw(kItems) - row % 2 * kItems;
      absl::StrAppend(&text, keyed_users ? KeyOf(user) : user, ",", item, ",",
                      draw(kItems) + row * kItems, "\n");
    }
    folder_.Write("sample.csv", text);
  }

  // In `script`, the function `ctl` runs the binary.
  ProcessResult WithCtl(const std::string& script) const {
    return Shell(absl::StrCat("ctl() { ",
                              ShellCommand({PathBesideThisBinary("../larder-ctl").value()}),
                              " \"$@\"; }\n", script));
  }

  std::string Report(const std::string& flags) const {
    const ProcessResult result = WithCtl("cat sample.csv | ctl size model.onnx --input=- " + flags);
    EXPECT_EQ(result.exit_status, 0) << result.err;
    return result.out;
  }

  // The hit rate in the report's line for the cache `size`, or -1.
  static double HitRateIn(std::string_view report, std::string_view size) {
    for (const std::string_view line : absl::StrSplit(report, '\n')) {
      const std::vector<std::string_view> cells = absl::StrSplit(line, ' ', absl::SkipEmpty());
      double percent = 0;
      if (cells.size() >= 7 && cells[0] == size &&
          absl::SimpleAtod(cells[5].substr(0, cells[5].size() - 1), &percent))
        return percent / 100;
    }
    return -1;
  }

  double HitRateOfRun(std::string_view size, std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(), {"model.onnx", "--input=sample.csv", "--output=scores.csv",
                               absl::StrCat("--device_cache=", size)});
    return Succeed(flags).hit_rate();
  }
};

TEST_F(SizeTest, PredictsTheHitRateOfARun) {
  WriteSample(100'000);
  const std::string report = Report("--batch_size=500 --device_cache=42% --hit_rate=70%");
  for (const std::string_view size : {"1%", "10%", "42%", "100%"}) {
    EXPECT_NEAR(HitRateIn(report, size), HitRateOfRun(size, {"--batch_size=500"}), 0.015)
        << size << "\n"
        << report;
  }

  constexpr std::string_view kAdvice = "hit rate of 70% is --device_cache=";
  ASSERT_THAT(report, testing::HasSubstr(kAdvice));
  const size_t start = report.find(kAdvice) + kAdvice.size();
  EXPECT_NEAR(
      HitRateOfRun(report.substr(start, report.find(' ', start) - start), {"--batch_size=500"}),
      0.7, 0.015);
}

TEST_F(SizeTest, PredictsTheHitRateOfAKeyedTableInAStore) {
  WriteSample(50'000, /*keyed_users=*/true);
  std::vector<int64_t> keys;
  for (int64_t user = 0; user < kUsers; ++user) keys.push_back(KeyOf(user));
  folder_.Write("keys.bin",
                {reinterpret_cast<const char*>(keys.data()), keys.size() * sizeof(int64_t)});
  folder_.Write("rows.bin", std::string(kUsers * 2 * sizeof(float), '\0'));
  folder_.Write("larder.txtpb", "table { name: 'users' alias: 'people' store: 'rocksdb:rows' }");
  const ProcessResult imported = WithCtl(
      "ctl store import --store=rocksdb:rows --table=people --rows=rows.bin --keys=keys.bin "
      "--width=2");
  ASSERT_EQ(imported.exit_status, 0) << imported.err;

  const std::string report = Report("");
  for (const std::string_view size : {"2%", "30%", "100%", "150%"})
    EXPECT_NEAR(HitRateIn(report, size), HitRateOfRun(size), 0.015) << size << "\n" << report;
}

TEST_F(SizeTest, BindsColumnsAndPlotsAShortSample) {
  const ProcessResult result = WithCtl(
      "printf '1,2,3\\n1,2,4\\n' | ctl size model.onnx --input=- --columns=user,sku,query "
      "--bind=item=sku --plot=misses.svg --device_cache=0");
  EXPECT_THAT(result.out,
              testing::AllOf(testing::StartsWith("6 lookups"), testing::HasSubstr("too short"),
                             testing::HasSubstr("66.7% of its lookups")))
      << result.err;
  EXPECT_THAT(Read("misses.svg"), testing::HasSubstr(">First-time misses</text>"));
}

TEST_F(SizeTest, RefusesBadInputAndLeavesNoPlot) {
  WriteSample(1);
  folder_.Write("bad.csv", "user,item,query\n1,2,3\n50000,2,3\n");
  folder_.Write("empty.csv", "user,item,query\n");
  const std::vector<std::string> before = folder_.List();
  for (const auto& [arguments, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"model.onnx", "needs --input"},
           {"model.onnx --input=bad.csv --plot=p.svg", "bad.csv: line 3: id 50000 is out of range"},
           {"model.onnx --input=empty.csv --plot=p.svg", "looks up no id"},
           {"model.onnx --input=sample.csv --plot=sample.csv", "sample.csv"},
           {"model.onnx --input=sample.csv --hit_rate=95", "as in 95% or 0.95"},
           {"model.onnx --input=sample.csv --batch_size=0", "at least 1"},
           {"model.onnx --input=sample.csv --host_cache=1G", "a single tier"},
           {"pipeline.txtpb --input=sample.csv", "is a pipeline"}}) {
    const ProcessResult result = WithCtl("ctl size " + arguments);
    EXPECT_EQ(result.exit_status, 1) << arguments;
    EXPECT_THAT(result.err, testing::HasSubstr(complaint));
    EXPECT_EQ(folder_.List(), before);
  }
}

}  // namespace
}  // namespace larder
