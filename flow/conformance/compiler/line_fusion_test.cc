// The rewrites of reductions along a line: normalisations that are spelled out, sums of products,
// and stacks of products with one matrix. Spellings, sizes and near misses are drawn at random.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/graph_text.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::StartsWith;

// With `miss` from 0 to 3, one part of the normalisation is wrong.
std::string WriteNormalization(GraphText& text, int64_t n, int64_t miss, std::string& kernel) {
  const auto commuted = [&](const char* op, const std::string& a, const std::string& b) {
    return text.OneIn(2) ? text.Node("$0($1, $2)", op, a, b) : text.Node("$0($1, $2)", op, b, a);
  };
  const int64_t style = text.Between(0, 4);
  const bool centered = style == 0 || !text.OneIn(4);
  const std::string mean = text.Node("ReduceMean(x, #[-1])");
  const std::string deviation = centered ? text.Node("Sub(x, $0)", mean) : "x";
  const std::string squares =
      miss == 0 ? text.Node("Pow($0, #4.0)", deviation)
                : text.Node(text.Pick({"Pow($0, #2.0)", "Mul($0, $0)"}), deviation);
  const std::string variance = text.Node("$0($1, #[$2])", miss == 1 ? "ReduceSum" : "ReduceMean",
                                         squares, miss == 2 ? 1 : 2);
  // ONNX Runtime's own fusion takes an epsilon that comes first to be 1e-5.
  const std::string sum = text.Node(text.Pick({"Add($0, #0.25)", "Add(#0.00001, $0)"}), variance);
  const std::string root = miss == 3 ? commuted("Add", text.Node("Sqrt($0)", variance), "#0.25")
                                     : text.Node("Sqrt($0)", sum);
  if (style == 0) {
    kernel = "normalize+scale+shift";
    const std::string factor = commuted("Mul", text.Node("Reciprocal($0)", root), text.Weight({n}));
    return commuted("Add", commuted("Mul", "x", factor),
                    text.Node("Sub($0, $1)", text.Weight({n}), commuted("Mul", mean, factor)));
  }
  std::string y = style > 2
                      ? text.Node("Div($0, $1)", deviation, root)
                      : commuted("Mul", deviation,
                                 text.Node(style == 1 ? "Reciprocal($0)" : "Div(#2.0, $0)", root));
  const bool scales = text.OneIn(2);
  const bool shifts = text.OneIn(2);
  if (scales) y = commuted("Mul", y, text.Weight({n}));
  if (shifts) y = commuted("Add", y, text.Weight({1, 1, n}));
  kernel = absl::StrCat(centered ? "" : "rms_", "normalize", scales || style == 2 ? "+scale" : "",
                        shifts ? "+shift" : "");
  return y;
}

TEST(NormalizationTest, EverySpellingBecomesOneKernelAndNoNearMissDoes) {
  for (const uint32_t seed : Seeds(60)) {
    GraphText text(seed);
    const int64_t n = text.Between(2, 40);
    const int64_t miss = text.Between(-8, 3);
    std::string kernel;
    const std::string y = WriteNormalization(text, n, miss, kernel);
    SCOPED_TRACE(text.body());
    Trial trial(absl::StrCat("(float[N, ", n, ", ", n, "] x) => (", y, ") {\n", text.body(), "}"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 2}}));
    if (miss < 0) {
      EXPECT_THAT(trial.Actions(), ElementsAre(kernel));
    } else {
      EXPECT_THAT(trial.Actions(), Not(Contains(::testing::HasSubstr("normalize"))));
    }
    EXPECT_THAT(trial.Actions(Way::kCpuUnoptimized), Not(Contains(kernel)));
  }
}

TEST(NormalizationTest, AbsorbsOnlyLinesAndOnlyAScaleBeforeAShift) {
  const auto actions = [](const std::string& outputs, const std::string& rest) {
    Trial trial(absl::StrCat("(float[N, 5, 5] x) => (", outputs,
                             ") { h = LayerNormalization(x, $scale[5]) ", rest, "}"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
    return trial.Actions();
  };
  EXPECT_THAT(actions("y", "g = Mul(h, #0.5)  y = Add(g, $shift[5])"),
              ElementsAre("normalize+scale+shift"));
  EXPECT_THAT(actions("y", "y = Add(h, $shift[5,1])"), ElementsAre("normalize+scale", "map{Add}"));
  EXPECT_THAT(actions("y, h", "y = Add(h, $shift[5])"), ElementsAre("normalize+scale", "map{Add}"));
  EXPECT_THAT(actions("y", "g = Add(h, $shift[5])  y = Mul(g, scale)"),
              ElementsAre("normalize+scale+shift", "map{Mul}"));
}

TEST(SumOfProductsTest, BecomesAMatrixProductWhereThatHasWholeVectors) {
  for (const uint32_t seed : Seeds(60)) {
    GraphText text(seed);
    const int64_t rows = text.Between(2, 20);
    const int64_t columns = text.Between(2, 70);
    // The other operand is whole, or has one row, or has one column.
    const int64_t other = text.Between(0, 2);
    const int64_t axis = text.Between(1, 2);
    const bool multiplies = !text.OneIn(6);
    const bool is_read_again = text.OneIn(6);
    const std::string terms =
        text.Node(multiplies ? text.Pick({"Mul(a, b)", "Mul(b, a)"}) : "Add(a, b)");
    const std::string y =
        text.Node("ReduceSum<keepdims=$2>($0, #[$1])", terms, axis, text.Between(0, 1));
    const std::string model =
        absl::StrCat("(float[N, ", rows, ", ", columns, "] a, float[", text.Pick({"N", "1"}), ", ",
                     other == 1 ? 1 : rows, ", ", other == 2 ? 1 : columns, "] b) => (", y,
                     is_read_again ? ", " + terms : "", ") {\n", text.body(), "}");
    SCOPED_TRACE(model);
    Trial trial(model);
    for (const int64_t batch : {1, 37}) LARDER_EXPECT_OK(trial.CompareAt({{"N", batch}}));
    if (multiplies && !is_read_again && columns >= 8 && (axis == 1) == (other == 2)) {
      EXPECT_THAT(trial.Actions(), ElementsAre("matmul"));
    } else {
      EXPECT_THAT(trial.Actions(), Contains(StartsWith("reduce")));
    }
    EXPECT_THAT(trial.Actions(Way::kCpuUnoptimized), Not(Contains("matmul")));
  }
}

TEST(StackedProductTest, BecomesADenseLayerIfAllShareAConstantMatrix) {
  for (const uint32_t seed : Seeds(24)) {
    GraphText text(seed);
    const int64_t k = text.Between(2, 40);
    const int64_t n = text.Between(2, 20);
    const int64_t matrices = text.OneIn(4) ? 2 : 1;
    const int64_t vectors = text.OneIn(3) ? 3 : 1;
    const bool on_left = text.OneIn(2);
    const std::string y = on_left ? text.Node("MatMul($0, x)", text.Weight({matrices, n, k}))
                                  : text.Node("MatMul(x, $0)", text.Weight({matrices, k, n}));
    Trial trial(absl::StrCat("(float[N, 2, ", on_left ? k : vectors, ", ", on_left ? vectors : k,
                             "] x) => (", y, ") {\n", text.body(), "}"));
    SCOPED_TRACE(text.body());
    for (const int64_t batch : {1, 37}) LARDER_EXPECT_OK(trial.CompareAt({{"N", batch}}));
    const bool is_layer = matrices == 1 && (!on_left || vectors == 1);
    EXPECT_THAT(trial.Actions(), Contains(is_layer ? "dense" : "matmul"));
    EXPECT_THAT(trial.Actions(Way::kCpuUnoptimized), Not(Contains("dense")));
  }
}

}  // namespace
}  // namespace larder
