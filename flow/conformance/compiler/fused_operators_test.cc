// The operators that ONNX Runtime's optimiser writes, against ONNX Runtime.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string WithFusedOperators(std::string_view graph) {
  return absl::StrCat(R"(<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> g )", graph);
}

void ExpectFusedAgrees(std::string_view graph) {
  SCOPED_TRACE(graph);
  Trial trial(WithFusedOperators(graph));
  for (const int64_t rows : {1, 6}) LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}, {"S", 3}}));
}

TEST(FusedOperators, ActivateProducts) {
  for (const char* activation :
       {R"("Relu")", R"("Sigmoid")", R"("Tanh")", R"("Softplus")", R"("Softsign")",
        R"("LeakyRelu", activation_alpha = 0.3)", R"("Elu", activation_alpha = 0.7)",
        R"("ThresholdedRelu", activation_alpha = 1.5)",
        R"("HardSigmoid", activation_alpha = 0.1, activation_beta = 0.4)",
        R"("Selu", activation_alpha = 1.2, activation_gamma = 0.8)"}) {
    ExpectFusedAgrees(absl::StrFormat(R"((float[N, 4] x) => (y) {
        y = com.microsoft.FusedGemm<alpha = 0.25, beta = 0.5, transB = 1, activation = %s>(
            x, $w[5, 4], $b[5]) })",
                                      activation));
  }
  Trial trial(WithFusedOperators(R"((float[N, 4] x) => (y) {
      y = com.microsoft.FusedGemm<activation = "Relu">(x, $w[4, 5], $b[5]) })"));
  EXPECT_THAT(trial.Actions(), ElementsAre("dense+bias+relu"));
}

TEST(FusedOperators, ActivateConvolutions) {
  for (const char* activation : {R"("Relu")", R"("Clip", activation_params = [-1.0, 6.0])",
                                 R"("LeakyRelu", activation_params = [0.2])",
                                 R"("HardSigmoid", activation_params = [0.1, 0.3])"}) {
    ExpectFusedAgrees(absl::StrFormat(R"((float[N, 2, S] x) => (y, z) {
        y = com.microsoft.FusedConv<activation = %1$s>(x, $w[3, 2, 2], $b[3])
        z = com.microsoft.FusedConv<pads = [1, 1], activation = %1$s>(x, $u[2, 2, 3], $c[2], x) })",
                                      activation));
  }
}

TEST(FusedOperators, TransposeTheFactorsOfAProduct) {
  for (int flags = 0; flags < 16; ++flags) {
    ExpectFusedAgrees(absl::StrFormat(R"((float[3, 3, 3, 3] a, float[3, 3, 3, 3] b) => (y) {
        y = com.microsoft.FusedMatMul<alpha = 0.5, transA = %d, transB = %d, transBatchA = %d,
                                      transBatchB = %d>(a, b) })",
                                      flags & 1, flags >> 1 & 1, flags >> 2 & 1, flags >> 3));
  }
  ExpectFusedAgrees(R"((float[4] a, float[N, 5, 4] b) => (y) {
      y = com.microsoft.FusedMatMul<transA = 1, transB = 1>(a, b) })");
}

TEST(FusedOperators, ComputeGelusAndNormalisations) {
  ExpectFusedAgrees(R"((float[N, S, 4] x) => (a, b, c, d, e, f) {
      a = com.microsoft.Gelu(x)  b = com.microsoft.BiasGelu(x, $bias[4])
      c = com.microsoft.FastGelu(x)  d = com.microsoft.FastGelu(x, bias)
      e = com.microsoft.QuickGelu(x)  f = com.microsoft.QuickGelu<alpha = 1.0>(x) })");
  ExpectFusedAgrees(
      R"((float[N, S, 8] x, float[N, S, 8] skip, float[S, 8] shared) => (a, sum, b, c, d) {
      a, "", "", sum = com.microsoft.SkipLayerNormalization<epsilon = 0.01>(
          x, skip, $scale[8], $shift[8], $bias[8])
      b = com.microsoft.SkipLayerNormalization(x, shared, scale)
      c = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.01>(x, skip, scale, bias)
      d = SimplifiedLayerNormalization<epsilon = 0.01>(x, scale) })");
}

TEST(FusedOperators, LookUpTheTablesOfAnEmbeddingLayer) {
  for (const char* inputs :
       {R"(ids, "", $items[9, 8], $places[6, 8], "", $scale[8], $shift[8])",
        R"(ids, kinds, $items[9, 8], $places[6, 8], $segments[5, 8], $scale[8], $shift[8], mask)",
        R"(ids, "", $items[9, 8], $places[6, 8], "", $scale[8], $shift[8], "", kinds)"}) {
    const std::string graph = absl::StrFormat(
        R"((int32[N, S] ids, int32[N, S] kinds, int32[N, S] mask) => (y, lengths, sum) {
           y, lengths, sum = com.microsoft.EmbedLayerNormalization<epsilon = 0.001>(%s) })",
        inputs);
    ExpectFusedAgrees(graph);
    Trial trial(WithFusedOperators(graph));
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load(Way::kSim));
    EXPECT_TRUE(model->signature().independent_rows) << model->RowDependence();
    ASSERT_THAT(model->Tables(), ::testing::Not(IsEmpty()));
    EXPECT_EQ(model->Tables()[0].name, "items");
    EXPECT_THAT(trial.Actions(), ::testing::Contains("lookup"));
  }
}

TEST(FusedOperators, RefuseMalformedNodes) {
  const auto load = [](std::string_view node) {
    return Trial(WithFusedOperators(absl::StrCat(
                     "(float[N, 4] x, int32[N, 2] ids) => (y) { y = com.microsoft.", node, " }")))
        .Load();
  };
  EXPECT_THAT(load(R"(FusedGemm<activation = "Elu">(x, $w[4, 4]))"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("'alpha' is missing")));
  EXPECT_THAT(load(R"(FusedGemm<activation = "Concat">(x, $w[4, 4]))"),
              StatusIs(absl::StatusCode::kUnimplemented, HasSubstr("'Concat'")));
  EXPECT_THAT(load("EmbedLayerNormalization(ids, ids, $t[4, 4])"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("a scale and a shift")));
}

}  // namespace
}  // namespace larder
