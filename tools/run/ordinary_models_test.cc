// Models that are exported with less care than the examples.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/graph/testing/model_file.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

class OrdinaryModel : public RunFixture {
 protected:
  void Write(std::string_view text) const {
    WriteModel(folder_.path(), text, {{"table", Tensor::Of<float>({3, 1}, {1, 20, 300})}});
  }
  std::string Score(std::string_view csv) const {
    folder_.Write("in.csv", csv);
    const ProcessResult result =
        Run({"model.onnx", "--input=in.csv", "--output=-", "--fallback=false"});
    return result.out + result.err;
  }
};

TEST_F(OrdinaryModel, WithAFixedBatchSizeScoresAnyNumberOfRows) {
  Write("m (int64[2] id) => (float[2, 1] y) { y = Gather(table, id) }");
  EXPECT_EQ(Score("id\n0\n1\n2\n"), "y\n1\n20\n300\n");
}

TEST_F(OrdinaryModel, WithOneNameForEveryFirstAxisHasBagsOfAnyLength) {
  Write(absl::StrCat("m (int64[batch] ids, int64[batch] offsets) => (float[batch, 1] y)",
                     kSumOfEachBag));
  EXPECT_EQ(Score("ids\n0 1 2\n2 2\n"), "y\n321\n600\n");
}

TEST_F(OrdinaryModel, WithIdsInFloatsRefusesNaN) {
  Write("m (float[N] x) => (float[N, 1] y) { id = Cast<to = 7>(x)  y = Gather(table, id) }");
  EXPECT_EQ(Score("x\n2\n"), "y\n300\n");
  EXPECT_THAT(Score("x\n2\nnan\n"), HasSubstr("line 3: id -9223372036854775808 is out of range"));
}

TEST_F(OrdinaryModel, WithALargeWeightThatIsNoTableSaysThatItStaysInMemory) {
  std::vector<uint8_t> rows(9 << 20, 7);
  WriteModel(
      folder_.path(),
      "m (int64[N] id) => (uint8[N, 1] y) { z = Gather<axis = 1>(bytes, id) y = Transpose(z) }",
      {{"bytes", Tensor::Of<uint8_t>({1, std::ssize(rows)}, rows)}});
  folder_.Write("in.csv", "id\n5\n");
  const ProcessResult result =
      Run({"model.onnx", "--input=in.csv", "--output=-", "--device_cache=1M"});
  EXPECT_EQ(result.out, "y\n7\n");
  EXPECT_THAT(result.err, HasSubstr("warning: weight 'bytes' (9437184 bytes) stays in memory"));
  const RunStats stats = Succeed({"model.onnx", "--input=in.csv", "--output=out.csv"});
  ASSERT_EQ(stats.unbudgeted_weights_size(), 1);
  EXPECT_EQ(stats.unbudgeted_weights(0).name(), "bytes");
  EXPECT_EQ(stats.unbudgeted_weights(0).bytes(), 9 << 20);
  EXPECT_THAT(stats.unbudgeted_weights(0).reason(), HasSubstr("not only by whole rows"));
}

}  // namespace
}  // namespace larder
