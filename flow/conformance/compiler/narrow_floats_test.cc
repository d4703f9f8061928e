// Layers in float16 and bfloat16, against the same layers in float32.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

// `layer` computes `z` from `v[N, 4, 6]`. In it, TYPE stands for the number of the floats' type.
std::string ModelOf(std::string_view layer, std::string_view type) {
  return absl::StrReplaceAll(absl::StrCat("(float[N, 4, 6] x) => (y) { v = Cast<to = TYPE>(x) ",
                                          layer, " y = Cast<to = 1>(z) }"),
                             {{"TYPE", type}});
}

// The inputs and weights are small whole numbers, which every type holds exactly.
TEST(NarrowFloats, RunNativelyInEachLayerWithoutRounding) {
  for (const char* layer : {
           R"(w = Cast<to = TYPE>($w0[1, 6, 6])  r = Cast<to = TYPE>($r0[1, 6, 2])
              z = GRU<hidden_size = 2, layout = 1>(v, w, r))",
           R"(w = Cast<to = TYPE>($w0[1, 8, 6])  r = Cast<to = TYPE>($r0[1, 8, 2])
              all, last, z = LSTM<hidden_size = 2, layout = 1>(v, w, r))",
           R"(w = Cast<to = TYPE>($w0[1, 2, 6])  r = Cast<to = TYPE>($r0[1, 2, 2])
              z = RNN<hidden_size = 2, layout = 1>(v, w, r))",
           "w = Cast<to = TYPE>($w0[3, 4, 2])  z = Conv(v, w)",
           "z = AveragePool<kernel_shape = [3]>(v)",
           "z = MaxPool<kernel_shape = [3]>(v)",
           "z = GlobalLpPool(v)",
           "z = Attention<q_num_heads = 2, kv_num_heads = 2>(v, v, v)",
       }) {
    SCOPED_TRACE(layer);
    Trial exact(ModelOf(layer, "1"));
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors inputs, exact.MakeInputs({{"N", 3}}));
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors wanted, exact.Run(inputs));
    for (const char* type : {"10", "16"}) {
      LARDER_ASSERT_OK_AND_ASSIGN(const Tensors outputs, Trial(ModelOf(layer, type)).Run(inputs));
      EXPECT_THAT(outputs[0].values<float>(),
                  ::testing::Pointwise(::testing::FloatNear(1e-6F), wanted[0].values<float>()));
    }
  }
}

TEST(NarrowFloats, NeedNoCastsForAMaskAndNoPowerForASquare) {
  const Tensor two = Tensor::Allocate(DType::kFloat16, {}).value();
  *static_cast<uint16_t*>(two.data()) = 0x4000;
  Trial trial(
      ModelOf("is_large = Greater(x, #1.0)  mask = Cast<to = TYPE>(is_large)  z = Pow(mask, two)",
              "10"),
      {{"two", two}});
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
  EXPECT_THAT(trial.Actions(), ::testing::ElementsAre("map{Less Cast Mul}"));
}

}  // namespace
}  // namespace larder
