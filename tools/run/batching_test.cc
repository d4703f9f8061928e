// How larder-run cuts a file into batches, and that the scores are those of the whole.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/graph/testing/model_file.h"
#include "flow/io/batches/testing/samples.h"
#include "tools/run/run_fixture.h"

namespace larder {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatEq;

// Two more than a batch has by default.
constexpr int kManyRows = 2050;

class BatchingTest : public RunFixture {
 protected:
  void Write(std::string_view text) const {
    WriteModel(folder_.path(), text, {{"table", Tensor::Of<float>({3, 1}, {1, 20, 300})}});
  }
  void Save(const std::string& name, const Tensor& array) const {
    SaveNpy(folder_.Write(absl::StrCat("in/", name, ".npy"), ""), array);
  }
  void WriteOnes(int rows) const {
    std::string text = "x\n";
    for (int row = 0; row < rows; ++row) text += "1\n";
    folder_.Write("in.csv", text);
    Save("x", Tensor::Of<float>({rows}, std::vector<float>(rows, 1)));
  }

  std::vector<float> Scores(const std::string& input, std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(), {"model.onnx", "--input=" + input, "--output=out.csv"});
    Succeed(flags);
    const Tensor scores = ReadScores("out.csv");
    return {scores.values<float>().begin(), scores.values<float>().end()};
  }
  std::vector<float> ScoresOfText(std::string_view csv,
                                  const std::vector<std::string>& flags = {}) const {
    folder_.Write("in.csv", csv);
    return Scores("in.csv", flags);
  }
  void ExpectRefusal(const std::string& input, const std::vector<std::string>& words) const {
    ExpectFailure({"model.onnx", "--input=" + input, "--output=refused.csv"}, words);
  }

  // With too little address space for 1 GiB of inputs and outputs.
  ProcessResult RunInLittleMemory(std::string_view flags) const {
    return Shell(absl::StrCat("ulimit -v 1000000; \"$RUN\" model.onnx --threads=1 ", flags));
  }
};

TEST_F(BatchingTest, RowsThatSeeEachOtherAreOneBatchUnlessTheUserSplitsThem) {
  Write("m (float[N] x) => (float[N] y) { y = Softmax<axis = 0>(x) }");
  WriteOnes(kManyRows);
  for (const char* input : {"in.csv", "in"}) {
    const std::vector<float> scores = Scores(input);
    EXPECT_EQ(scores.size(), kManyRows);
    EXPECT_THAT(scores, Each(FloatEq(1.0F / kManyRows))) << input;
    EXPECT_THAT(Scores(input, {"--batch_size=2"}), Each(FloatEq(0.5))) << input;
  }
}

TEST_F(BatchingTest, RowsThatSeeEachOtherAreRefusedIfTheyCannotBeOneBatch) {
  Write(R"(m (float[N, S] x) => (float[N] y) <int64[1] steps = {1}> {
      sums = ReduceSum<keepdims = 0>(x, steps)  y = Softmax<axis = 0>(sums) })");
  folder_.Write("in.csv", "x\n1 2\n1 2 3\n");
  ExpectRefusal("in.csv", {"line 3", "Softmax", "--batch_size"});
}

TEST_F(BatchingTest, ArraysOfIndependentRowsAreSplitByDefault) {
  Write(R"(m (float[N, 1024] x, float scale) => (float[N] y) <int64[1] last = {1}> {
      sums = ReduceSum<keepdims = 0>(x, last)  y = Add(sums, scale) })");
  constexpr int64_t kRows = 1 << 18;
  // A sparse file of 1 GiB of zeros.
  Save("scale", Tensor::Of<float>({}, {2}));
  const std::string header =
      absl::StrCat("{'descr': '<f4', 'fortran_order': False, 'shape': (", kRows, ", 1024)}");
  folder_.Write("in/x.npy", absl::StrCat(std::string_view("\x93NUMPY\1\0\x76\0", 10), header,
                                         std::string(117 - header.size(), ' '), "\n"));
  ASSERT_EQ(Shell("truncate -s +1G in/x.npy").exit_status, 0);
  const ProcessResult result = RunInLittleMemory("--input=in --output=out.npy");
  ASSERT_EQ(result.exit_status, 0) << result.err;
  const Tensor scores = ReadNpy("out.npy");
  EXPECT_EQ(scores.shape(), Shape{kRows});
  EXPECT_THAT(scores.values<float>(), Each(2));
}

TEST_F(BatchingTest, ABatchThatMemoryCannotHoldIsRefused) {
  // The running sum makes the copies differ, so that they all have to be stored.
  Write(R"(m (float[N] x) => (float[N] y)
      <int64[2] wide = {1000000000, 1}, int64[1] first = {0}, int64 down = {0}> {
      many = Expand(x, wide)  sums = CumSum(many, down)  shares = Softmax<axis = 1>(sums)
      y = ReduceSum<keepdims = 0>(shares, first) })");
  WriteOnes(kManyRows);
  ExpectRefusal("in", {"of memory", "--batch_size"});
}

TEST_F(BatchingTest, AModelOfOneBatchSizeIsSplitAtThatSizeAndPaddedIfThatIsSafe) {
  Write("m (int64[2] id) => (float[2, 1] y) { y = Gather(table, id) }");
  Save("id", Tensor::Of<int64_t>({3}, {2, 1, 0}));
  EXPECT_THAT(Scores("in"), ElementsAre(300, 20, 1));
  Save("id", Tensor::Of<int64_t>({1}, {1}));
  EXPECT_THAT(Scores("in"), ElementsAre(20));

  Write("m (float[4] x) => (float[4] y) { y = Softmax<axis = 0>(x) }");
  WriteOnes(8);
  EXPECT_THAT(Scores("in"), Each(FloatEq(0.25)));
  WriteOnes(6);
  for (const char* input : {"in.csv", "in"})
    ExpectRefusal(input, {"padding", "--batch_size", "Softmax"});
}

TEST_F(BatchingTest, ALoneRowOfAFileIsScoredAsItWouldBeAmongOthers) {
  // On one row alone, the Squeeze would move the pair to axis 0, and the sum would miss it.
  Write(R"(m (int64[N, 2] id) => (y) <int64[1] second = {1}, int64[1] later = {-1}> {
      rows = Gather(table, id)  pairs = Squeeze(rows)  column = Unsqueeze(pairs, later)
      y = ReduceSum<keepdims = 0>(column, second) })");
  EXPECT_THAT(ScoresOfText("id\n0 1\n1 1\n2 0\n", {"--batch_size=2"}), ElementsAre(21, 40, 301));
  // A file of one row is what ONNX Runtime makes of a batch of one.
  folder_.Write("in.csv", "id\n0 1\n");
  EXPECT_EQ(Run({"model.onnx", "--input=in.csv", "--output=-"}).out, "y_0,y_1\n1,20\n");
}

TEST_F(BatchingTest, BagsArePaddedWithTheirRows) {
  Write(absl::StrCat("m (int64[K] ids, int64[3] offsets) => (float[3, 1] y)", kSumOfEachBag));
  EXPECT_THAT(ScoresOfText("ids\n0\n1\n2\n2 1\n"), ElementsAre(1, 20, 300, 320));
}

TEST_F(BatchingTest, RowsOfTextGoOnTheAxisThatCountsThem) {
  Write(R"(m (int64[steps, batch] history) => (float[batch, 1] y) <int64[1] first = {0}> {
      rows = Gather(table, history)  y = ReduceSum<keepdims = 0>(rows, first) })");
  EXPECT_THAT(ScoresOfText("history\n0 0\n1 2\n2 2 2\n"), ElementsAre(2, 320, 900));
  Save("history", Tensor::Of<int64_t>({2, 3}, {0, 1, 2, 0, 0, 0}));
  EXPECT_THAT(Scores("in"), ElementsAre(2, 21, 301));

  // The batch is as long as the sequences.
  Write(R"(m (int64[2, 2] history) => (float[2, 1] y) <int64[1] first = {0}> {
      rows = Gather(table, history)  y = ReduceSum<keepdims = 0>(rows, first) })");
  EXPECT_THAT(ScoresOfText("history\n0 0\n1 2\n"), ElementsAre(2, 320));

  Write("m (float[2, batch] history) => (y) <int64 first = {0}> { y = CumSum(history, first) }");
  folder_.Write("in.csv", "history\n0 0\n1 2\n");
  ExpectRefusal("in.csv", {"an axis besides its row axis"});

  // The first axis is that of the steps, though the output starts with it.
  Write(R"(m (float[T, B, 1] history) => (y) <float[1, 1, 1] w = {0.5}> {
      y = RNN<hidden_size = 1>(history, w, w) })");
  ExpectRefusal("in.csv", {"'y'", "an axis besides its row axis"});

  // Either axis could be the rows.
  Write("m (float[batch, steps] history) => (y) { y = Transpose(history) }");
  folder_.Write("in.csv", "history\n0 0\n1 2\n");
  ExpectRefusal("in.csv", {"an axis besides its row axis"});
}

TEST_F(BatchingTest, OneUserGoesWithAnyNumberOfItems) {
  Write("m (float[batch] user, float[batch] x) => (float[batch] y) { y = Mul(user, x) }");
  WriteOnes(kManyRows);
  Save("user", Tensor::Of<float>({1}, {7}));
  EXPECT_EQ(Scores("in"), std::vector<float>(kManyRows, 7));
}

TEST_F(BatchingTest, AnInputWithoutARankIsSplitAlongThatOfItsArray) {
  Write("m (int64[] id) => (y) { y = Gather(table, id) }");
  Save("id", Tensor::Of<int64_t>({3, 1}, {2, 1, 0}));
  Succeed({"model.onnx", "--input=in", "--output=out.npy", "--batch_size=2"});
  EXPECT_EQ(TensorText(ReadNpy("out.npy")), "[3, 1, 1] 300 20 1");
  EXPECT_THAT(ScoresOfText("id\n1\n2\n"), ElementsAre(20, 300));
  Write("m (float[] x) => (y) { y = Softmax(x) }");
  EXPECT_THAT(ScoresOfText("x\n1\n1\n"), ElementsAre(0.5, 0.5));
  EXPECT_THAT(ScoresOfText("x\n[1]\n[1]\n"), ElementsAre(1, 1));
}

TEST_F(BatchingTest, AFileOrColumnTakesThePlaceOfAnInputsDefault) {
  Write(
      "m (float[N] x, float[K] scale) => (float[N] y) <float[1] scale = {2}> { y = Mul(x, scale) "
      "}");
  WriteOnes(2);
  EXPECT_THAT(Scores("in"), ElementsAre(2, 2));
  EXPECT_THAT(Scores("in.csv"), ElementsAre(2, 2));
  Save("scale", Tensor::Of<float>({1}, {5}));
  EXPECT_THAT(Scores("in"), ElementsAre(5, 5));
  EXPECT_THAT(ScoresOfText("x,scale\n1,3\n1,4\n"), ElementsAre(3, 4));
  EXPECT_THAT(ScoresOfText("x,by\n1,6\n", {"--bind=scale=by"}), ElementsAre(6));

  std::string late;
  for (int row = 0; row < 100; ++row) late += "{\"x\": 1}\n";
  folder_.Write("in.jsonl", late + R"({"x": 1, "scale": 5})");
  ExpectRefusal("in.jsonl", {"line 101", "'scale'"});

  folder_.Write("pipeline.txtpb", R"(stage { model: "model.onnx" })");
  ExpectFailure({"pipeline.txtpb", "--input=in", "--output=refused.csv"}, {"'scale'"});
}

TEST_F(BatchingTest, AnIdIsNeverRoundedIntoAFloatInput) {
  Write(R"(m (float[N, 2] x) => (float[N, 1] y) <int64 first = {0}, int64 rows = {3}> {
      column = Gather<axis = 1>(x, first)  whole = Cast<to = 7>(column)  id = Mod(whole, rows)
      y = Gather(table, id) })");
  // Only the first column holds ids, and float32 holds 2^30.
  EXPECT_THAT(ScoresOfText("x_0,x_1\n2,1651969401\n1073741824,0.1\n"), ElementsAre(300, 20));
  for (const char* csv : {"x_0,x_1\n2,0\n1651969401,0\n", "x\n2 0\n16777217 0\n"}) {
    folder_.Write("in.csv", csv);
    ExpectRefusal("in.csv", {"line 3", "is an id"});
  }
  Save("x", Tensor::Of<double>({2, 2}, {2, 1651969401, 1073741824, 0.1}));
  EXPECT_THAT(Scores("in"), ElementsAre(300, 20));
  Save("x", Tensor::Of<double>({2, 2}, {2, 0, 1651969401, 0}));
  ExpectRefusal("in", {"x.npy", "row 1", "1651969401 is an id"});

  WriteModel(folder_.path(), "m (float[N, 2] x) => (float[N, 2] y) { y = Identity(x) }", {},
             {.name = "first.onnx"});
  folder_.Write("pipeline.txtpb", R"(
      request { queue: "in" }  response { queue: "out" }
      stage { name: "a" model: "first.onnx" input { queue: "in" } output { queue: "between" } }
      stage { name: "b" model: "model.onnx" input { queue: "between" } output { queue: "out" } })");
  ExpectFailure({"pipeline.txtpb", "--input=in.csv", "--output=refused.csv"},
                {"line 3", "is an id"});

  // Inference gives no type to the result of this operator, which ONNX Runtime runs.
  Write(R"(<ir_version: 8, opset_import: ["" : 18, "ai.onnx.ml" : 3]>
      m (float[N, 2] x) => (y) <int64 rows = {3}> {
        filled = ai.onnx.ml.Imputer<imputed_value_floats = [0.0]>(x)
        whole = Cast<to = 7>(filled)  id = Mod(whole, rows)  y = Gather(table, id) })");
  ExpectRefusal("in.csv", {"line 3", "is an id"});
}

}  // namespace
}  // namespace larder
