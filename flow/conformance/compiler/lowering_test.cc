// What the passes and the lowering make of small graphs.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"
#include "flow/signature.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// Of a graph that also gives the right answers.
std::vector<std::string> ActionsOf(std::string_view text, Way way = Way::kCpu) {
  Trial trial(text);
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 4}})) << text;
  return trial.Actions(way, /*places=*/way >= Way::kSim);
}

constexpr std::string_view kLayer = R"((float[N, S, 4] x) => (y) {
    product = MatMul(x, $w[4,3])
    biased = Add($bias[3], product)
    scaled = Mul(biased, $scale[3])
    y = Relu(scaled)
})";

TEST(FusionTest, ADenseLayerAbsorbsBiasScaleAndRelu) {
  EXPECT_THAT(ActionsOf(kLayer), ElementsAre("dense+bias+relu"));
  EXPECT_THAT(ActionsOf(kLayer, Way::kCpuUnoptimized),
              ElementsAre("matmul", "map{Add}", "map{Mul}", "map{Relu}"));
  EXPECT_THAT(ActionsOf(R"((float[N, 4] x) => (y) {
      product = Gemm<transB=1>(x, $w[3,4], $bias[3])
      variance = Abs($v[3])
      y = BatchNormalization<epsilon=1.0>(product, $scale[3], $shift[3], $mean[3], variance)
  })"),
              ElementsAre("dense+bias"));
  EXPECT_THAT(ActionsOf(R"((float[N, 4] x) => (y) {
      y = Einsum<equation="efh,bf->beh">($w[2,4,3], x)
  })"),
              ElementsAre("dense"));
}

TEST(FusionTest, OtherStepsAreNotFoldedIntoTheWeights) {
  const auto after_product = [](std::string_view outputs, std::string_view body) {
    return ActionsOf(
        absl::StrCat("(float[3, 3] x) => (", outputs, ") { p = MatMul(x, $w[3,3]) ", body, "}"));
  };
  EXPECT_THAT(after_product("y", "y = Add(p, $per_row[3,1])"), ElementsAre("dense+map{Add}"));
  EXPECT_THAT(after_product("y", "y = Add(p, x)"), ElementsAre("dense+map{Add}"));
  EXPECT_THAT(after_product("p, y", "y = Relu(p)"), ElementsAre("dense", "map{Relu}"));
  EXPECT_THAT(after_product("y", "r = Relu(p) y = Add(r, $late[3])"),
              ElementsAre("dense+relu+map{Add}"));
}

TEST(FusionTest, ElementwiseStepsBecomeOneUnlessAResultIsNeededElsewhere) {
  constexpr std::string_view kChain = "{ a = Neg(x) b = Tanh(a) y = Mul(a, b) }";
  EXPECT_THAT(ActionsOf(absl::StrCat("(float[N] x) => (y)", kChain)),
              ElementsAre("map{Neg Tanh Mul}"));
  EXPECT_THAT(ActionsOf(absl::StrCat("(float[N] x) => (a, y)", kChain)),
              ElementsAre("map{Neg}", "map{Tanh Mul}"));
}

TEST(FusionTest, ALongChainIsCutToFitAKernel) {
  std::string text = "(float[N] v0) => (v200) {";
  for (int i = 0; i < 200; ++i) absl::StrAppend(&text, " v", i + 1, " = Add(v", i, ", v0)");
  const std::vector<std::string> actions = ActionsOf(text + "}");
  EXPECT_THAT(actions, Each(StartsWith("map{Add Add")));
  EXPECT_LE(actions.size(), 10);
}

TEST(FusionTest, WorkOnWeightsAndShapesIsNotDoneInARun) {
  EXPECT_THAT(ActionsOf(R"((float[N, S, 4] x) => (y) {
      lead = Shape<end=1>(x)
      shape = Concat<axis=0>(lead, #[-1,2,2])
      heads = Reshape(x, shape)
      swapped = Transpose<perm=[0,2,1,3]>(heads)
      scale = Exp($log_scale[2])
      y = Mul(swapped, scale)
  })"),
              ElementsAre("map{Mul}"));
}

std::vector<std::string> ActionsAfterRows(std::string_view body, std::string_view outputs = "y") {
  return ActionsOf(absl::StrCat("(int32[N, S] ids, int64[N, 3] three, float[N, S, 1] w) => (",
                                outputs, ") { rows = Gather($table[5,4], ids) ", body, "}"));
}

TEST(PoolingTest, RowsThatAreOnlyReducedArePooledAsTheyAreRead) {
  EXPECT_THAT(ActionsAfterRows("y = ReduceSum(rows, #[1])"), ElementsAre("lookup{sum}"));
  EXPECT_THAT(ActionsAfterRows("y = ReduceMean<keepdims=0>(rows, #[-2])"),
              ElementsAre("lookup{mean}"));
  EXPECT_THAT(ActionsAfterRows("p = Mul(w, rows) y = ReduceSum(p, #[1])"),
              ElementsAre("lookup{sum}"));
  EXPECT_THAT(ActionsAfterRows("r = Gather(table, three) y = ReduceMax(r, #[1])"),
              ElementsAre("lookup{max}"));
}

TEST(PoolingTest, OtherReductionsOfRowsAreLeftAlone) {
  const auto unpooled = AllOf(Contains("lookup"), Contains(StartsWith("reduce")));
  EXPECT_THAT(ActionsAfterRows("y = ReduceSum(rows, #[2])"), unpooled);
  EXPECT_THAT(ActionsAfterRows("y = ReduceSum(rows, #[0])"), unpooled);
  EXPECT_THAT(ActionsAfterRows("y = ReduceMin(rows, #[1])"), unpooled);
  EXPECT_THAT(ActionsAfterRows("y = ReduceSum(rows, #[1])", "y, rows"), unpooled);
  EXPECT_THAT(ActionsAfterRows("p = Mul(rows, $columns[4]) y = ReduceSum(p, #[1])"), unpooled);
  // With no steps it would give zero and not minus infinity.
  EXPECT_THAT(ActionsAfterRows("y = ReduceMax(rows, #[1])"), unpooled);
}

TEST(StorageTest, PartsAreWrittenStraightIntoTheirConcatenation) {
  EXPECT_THAT(ActionsOf(R"((float[N, 4] x, int64[N] ids) => (y) {
      rows = Gather($table[5,4], ids)
      dense = MatMul(x, $w[4,2])
      squashed = Tanh(x)
      inner = Concat<axis=1>(dense, squashed)
      y = Concat<axis=1>(rows, inner)
  })"),
              ElementsAre("lookup", "dense", "map{Tanh}"));
}

TEST(StorageTest, AnInputOrARepeatedPartIsCopied) {
  EXPECT_THAT(ActionsOf("(float[N, 4] x) => (y) { a = Neg(x) y = Concat<axis=1>(a, x, a) }"),
              ElementsAre("map{Neg}", "copy", "copy"));
}

TEST(PlacementTest, IdsAreComputedOnTheHostAndTheRestWhereItCanBe) {
  constexpr std::string_view kText = R"((int64[N] keys) => (y) {
      ids = Mod(keys, #3)
      rows = Gather($table[3,4], ids)
      shares = Softmax(rows)
      y = Neg(shares)
  })";
  EXPECT_THAT(ActionsOf(kText, Way::kSim),
              ElementsAre("cpu map{Mod}", "sim:0 lookup", "sim:0 softmax", "sim:0 map{Neg}",
                          "cpu download"));
  EXPECT_THAT(ActionsOf(kText, Way::kSimWithFewKernels),
              AllOf(Contains("cpu softmax"), Contains("sim:0 upload"), Contains("sim:0 map{Neg}")));
}

TEST(PlacementTest, IdsThatDependOnRowsStartAnotherStage) {
  EXPECT_THAT(ActionsOf(R"((int64[N] ids) => (y) {
      scores = Gather($first[5,4], ids)
      best = ArgMax<axis=1>(scores)
      y = Gather($second[4,2], best)
  })",
                        Way::kSim),
              ElementsAre("sim:0 lookup", "sim:0 reduce{FirstArgMax}", "cpu download",
                          "sim:0 lookup", "cpu download"));
}

TEST(TablesTest, OneThatIsAlsoReadWholeStaysResident) {
  Trial trial(R"((int64[N] ids) => (y, z) {
      rows = Gather($tied[5,4], ids)
      y = Gemm<transB=1>(rows, tied)
      z = Gather($plain[5000,4], ids)
  })");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load(Way::kSim));
  ASSERT_EQ(model->Tables().size(), 2);
  for (const TableReport& table : model->Tables()) EXPECT_EQ(table.cached, table.name == "plain");
}

TEST(TablesTest, Float16RowsAreWidenedAsTheyAreRead) {
  std::vector<uint16_t> bits(10);
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = 0x3555 + 0x123 * i;
  const Tensor table = Tensor::Borrow(DType::kFloat16, {5, 2}, bits.data());
  for (const char* body : {"rows = Gather(table, ids) y = Cast<to=1>(rows)",
                           "wide = Cast<to=1>(table) y = Gather(wide, ids)"}) {
    Trial trial(absl::StrCat("(int32[N, 2] ids) => (y) {", body, "}"), {{"table", table}});
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
    EXPECT_THAT(trial.Actions(), ElementsAre("lookup"));
  }
}

// Of three rows of two keys, where the second key of row 2 is bad. The body computes ids.
absl::Status FailureOf(std::string_view body, std::string_view result = "y = Identity(rows)") {
  Trial trial(absl::StrCat("(int64[N, 2] keys) => (y) {", body, " rows = Gather($table[5,4], ids) ",
                           result, "}"));
  const Tensors inputs = {Tensor::Of<int64_t>({3, 2}, {0, 1, 1, 0, 0, 7})};
  absl::Status failure = trial.Run(inputs).status();
  EXPECT_THAT(failure, StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("table 'table'"))) << body;
  for (const Way way : {Way::kCpuUnoptimized, Way::kSim}) {
    EXPECT_EQ(BlamedRow(trial.Run(inputs, way).status()), BlamedRow(failure)) << body;
  }
  return failure;
}

TEST(BlameTest, ABadIdIsTracedToItsInputRow) {
  for (const char* body : {"ids = Identity(keys)", "ids = Add(keys, #[0,2])",
                           "ids = Transpose(keys)", "ids = Gather<axis=1>(keys, #1)",
                           "ids = Reshape(keys, #[-1])", "ids = Concat<axis=1>(keys, keys)",
                           "ids = Cast<to=6>(keys)", "ids = Gather(#[0,1,2,3,4,4,4,9], keys)",
                           "wide = Unsqueeze(keys, #[0]) ids = Expand(wide, #[4,1,1])"}) {
    EXPECT_EQ(BlamedRow(FailureOf(body)), 2) << body;
  }
  EXPECT_EQ(BlamedRow(FailureOf("ids = Identity(keys)", "y = ReduceSum(rows, #[1])")), 2);
}

TEST(BlameTest, NoRowIsBlamedWhereRowsHaveMoved) {
  for (const char* body : {"ids = Slice(keys, #[-1], #[-9223372036854775807], #[0], #[-1])",
                           "ids = Concat<axis=0>(keys, keys)", "ids = Slice(keys, #[1], #[9])"}) {
    const absl::Status failure = FailureOf(body);
    EXPECT_EQ(BlamedRow(failure), std::nullopt) << body;
    EXPECT_THAT(failure.message(), Not(HasSubstr("input row")));
  }
}

}  // namespace
}  // namespace larder
