// Weights that become tables because a lookup moves up to them, against ONNX Runtime.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/graph_text.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// Compares the model with ONNX Runtime, and returns the names of the tables that can be cached.
std::vector<std::string> CachedTablesOf(std::string_view body, Initializers weights = {},
                                        bool falls_back = false) {
  SCOPED_TRACE(body);
  Trial trial(absl::StrCat("(int64[N, 2] ids) => (y) {", body, "}"), std::move(weights));
  if (falls_back) trial.AllowFallback();
  LARDER_EXPECT_OK(trial.Compare({Tensor::Of<int64_t>({3, 2}, {0, 1, -1, 17, 4, 4})}));
  std::vector<std::string> names;
  if (const auto model = trial.Load(); model.ok()) {
    for (const TableReport& table : (*model)->Tables()) {
      if (!table.read_whole) names.push_back(table.name);
    }
  }
  return names;
}

TEST(IndirectTables, LieBehindRowWiseFunctions) {
  for (const char* function :
       {"n = ReduceL2($t[70, 6], #[1])  m = Add(n, #1.0)  f = Div(t, m)",
        "f = Mul($t[70, 6], $columns[6])", "f = MatMul($t[70, 6], $projection[6, 9])",
        "f = LayerNormalization($t[70, 6], $scale[6])", "f = Softmax($t[70, 2, 3])",
        "f = Slice($t[70, 6], #[1], #[4], #[1])",
        "r = Reshape($t[70, 6], #[70, 2, 3])  f = Transpose<perm = [0, 2, 1]>(r)",
        "f = Identity($t[70, 2, 3])"}) {
    EXPECT_THAT(CachedTablesOf(absl::StrCat(function, "  y = Gather(f, ids)")), ElementsAre("t"));
  }
  EXPECT_THAT(CachedTablesOf("f = Concat<axis = 1>($a[70, 6], $b[70, 1])  y = Gather(f, ids)"),
              UnorderedElementsAre("a", "b"));
  EXPECT_THAT(
      CachedTablesOf("f = Tanh($t[70, 6])  a = Gather(f, ids)  b = Gather(t, ids)  y = Mul(a, b)"),
      ElementsAre("t"));
  EXPECT_THAT(CachedTablesOf("f = Tanh($t[70, 6])  r = Gather(f, ids)  y = Hardmax(r)", {},
                             /*falls_back=*/true),
              ElementsAre("t"));
}

TEST(IndirectTables, AreNotMadeOfWeightsWhoseRowsMix) {
  for (const char* function :
       {"f = Softmax<axis = 0>($t[70, 6])", "m = ReduceMean($t[70, 6], #[0])  f = Sub(t, m)",
        "f = CumSum($t[70, 6], #0)", "f = Transpose($t[20, 20])",
        "f = Reshape($t[70, 6], #[35, 12])", "f = Slice($t[70, 6], #[1], #[70], #[0])",
        "f = Slice($t[70, 6], #[-1], #[-99], #[0], #[-1])",
        "u = Transpose($t[70, 6])  f = MatMul(t, u)",
        "f = Concat<axis = 0>($t[70, 6], $u[70, 6])"}) {
    EXPECT_THAT(CachedTablesOf(absl::StrCat(function, "  y = Gather(f, ids)")), IsEmpty());
  }
}

TEST(IndirectTables, AreNotMadeOfWeightsThatAreSmallOrNeededWhole) {
  EXPECT_THAT(CachedTablesOf("y = Gather($bias[256], ids)"), IsEmpty());
  EXPECT_THAT(
      CachedTablesOf("f = Tanh($t[70, 6])  r = Gather(f, ids)  u = Transpose(f)  y = MatMul(r, u)"),
      IsEmpty());
}

TEST(IndirectTables, AreNotMadeOfAWeightWithOneRow) {
  Trial trial("(int64[N] ids) => (y) { y = Gather($t[1, 20, 16], ids) }");
  LARDER_EXPECT_OK(trial.Compare({Integers({0, -1, 0})}));
}

TEST(IndirectTables, MayDifferBetweenTheProgramsForOtherShapes) {
  for (const char* test : {"Equal", "Greater"}) {
    Trial trial(
        absl::StrCat("(int64[N, K] ids) => (y) {  a = Neg($own[300])  b = Neg($both[300]) ",
                     "  squeezed = Squeeze(ids)  size = Shape(squeezed)  rank = Size(size) ",
                     "  is_chosen = ", test, R"((rank, #1)
      y = If(is_chosen) <
        then_branch = first () => (float[N, K] sum) { c = Add(a, b)  sum = Gather(c, ids) },
        else_branch = second () => (float[N, K] rows) { rows = Gather(b, ids) }> })"));
    LARDER_EXPECT_OK(trial.Compare({Tensor::Of<int64_t>({2, 2}, {0, 1, -1, 17})}));
    LARDER_EXPECT_OK(trial.Compare({Tensor::Of<int64_t>({2, 1}, {5, 299})}));
  }
}

TEST(IndirectTables, KeepEveryBitOfAnyType) {
  const auto counting = []<typename T>(T first, int64_t step) {
    std::vector<T> values;
    for (int64_t i = 0; i < 300; ++i) values.push_back(static_cast<T>(first + i * step));
    return Initializers{{"v", Tensor::Of<T>({300}, values)}};
  };
  for (const Initializers& vector :
       {counting(0.5F, 1), counting(int64_t{1} << 60, 1), counting(int32_t{1} << 30, 1),
        counting(int8_t{0}, 3), counting(uint16_t{9}, 200), counting(1e-9, 1)}) {
    EXPECT_THAT(CachedTablesOf("y = Gather(v, ids)", vector), ElementsAre("v"));
  }
  EXPECT_THAT(
      CachedTablesOf("r = Gather(v, ids)  y = ReduceSum(r, #[1])", counting(int64_t{1} << 40, 1)),
      ElementsAre("v"));
  EXPECT_THAT(CachedTablesOf("rows = Gather(v, ids)  y = Gather($t[600, 4], rows)",
                             counting(int32_t{1}, 2)),
              ElementsAre("v", "t"));
}

TEST(IndirectTables, NameTheTableOfABadId) {
  Trial trial("(int64[N] ids) => (y) { y = Gather($bias[300], ids) }");
  EXPECT_THAT(trial.Run({Integers({3, 300})}),
              StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("'bias'")));
}

TEST(IndirectTables, LieBehindRandomChainsUnlessAStepMixesRows) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    GraphText text(seed);
    std::string value = "t";
    bool mixes = false;
    for (uint32_t step = 0; step <= seed % 4; ++step) {
      const std::string call =
          text.Pick({"Tanh($0)", "Mul($0, t)", "Softmax($0)", "Softmax<axis = 0>($0)",
                     "CumSum($0, #1)", "CumSum($0, #0)", "MatMul($0, square)", "Add($0, row)",
                     "Slice($0, #[-1], #[-9], #[1], #[-1])"});
      mixes |= call == "Softmax<axis = 0>($0)" || call == "CumSum($0, #0)";
      value = text.Node(call, value);
    }
    const std::vector<std::string> tables =
        CachedTablesOf(absl::StrCat("a = Neg($t[70, 6])  b = Neg($square[6, 6])  c = Neg($row[6]) ",
                                    text.body(), " y = Gather(", value, ", ids)"));
    if (mixes) {
      EXPECT_THAT(tables, IsEmpty());
    } else {
      EXPECT_THAT(tables, Contains("t"));
    }
  }
}

}  // namespace
}  // namespace larder
