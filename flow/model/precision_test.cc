// Models in 16-bit floats, and dense layers in a lower precision that the user asks for.

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "flow/model/testing/model_fixture.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using NarrowFloats = ModelFixture;

// 2049 is the first whole number that float16 lacks, and bfloat16 lacks it too.
TEST_F(NarrowFloats, AreNotRoundedBetweenOperations) {
  for (const int type : {10, 16}) {
    const std::string path = Write(absl::StrCat(
        "m (float[N] a, float[N] b) => (y) <int64[2] shape = {-1, 1}, int64[1] first = {0}> {"
        "  x = Cast<to = ",
        type, ">(a)  one = Cast<to = ", type, R"(>(b)
           sum = Add(x, one)
           both = Concat<axis = 0>(sum, one)
           column = Reshape(both, shape)
           picked = Gather(column, first)
           rest = Sub(picked, x)
           y = Cast<to = 1>(rest) })"));
    for (const bool optimize : {true, false}) {
      const auto outputs = LoadAfresh(path, {.optimize = optimize})
                               ->Run({Tensor::Of<float>({1}, {2048}), Tensor::Of<float>({1}, {1})});
      EXPECT_THAT(FloatsOf(outputs.value()[0]), ElementsAre(1));
    }
  }
}

TEST_F(NarrowFloats, AreRoundedByTheModelsOwnCasts) {
  const std::string path = Write(R"(m (float[N] x, int64[N] ids) => (y, rows) {
      narrow = Cast<to = 10>(x)  y = Cast<to = 1>(narrow)
      small = Cast<to = 10>(table)  picked = Gather(small, ids)  rows = Cast<to = 1>(picked) })",
                                 {{"table", Tensor::Of<float>({1, 1}, {2049})}});
  const auto outputs =
      LoadAfresh(path)->Run({Tensor::Of<float>({1}, {2049}), Tensor::Of<int64_t>({1}, {0})});
  EXPECT_THAT(FloatsOf(outputs.value()[0]), ElementsAre(2048));
  EXPECT_THAT(FloatsOf(outputs.value()[1]), ElementsAre(2048));
}

TEST_F(NarrowFloats, GetTheSameFusedKernelsAsFloat32) {
  std::vector<uint16_t> zeros(72);
  const std::string path = Write(R"(m (int64[N, 3] ids) => (y) <int64[1] axes = {1}> {
      narrow = Cast<to = 10>(weight)  shift = Cast<to = 10>(bias)
      rows = Gather(table, ids)
      pooled = ReduceSum<keepdims = 0>(rows, axes)
      dense = Gemm(pooled, narrow, shift)
      active = Relu(dense)
      y = Cast<to = 1>(active) })",
                                 {{"table", Tensor::Borrow(DType::kFloat16, {9, 8}, zeros.data())},
                                  {"weight", RandomFloats({8, 4}, 1)},
                                  {"bias", RandomFloats({4}, 2)}});
  const std::string program = LoadAfresh(path)->DescribeProgram();
  EXPECT_THAT(program, HasSubstr("lookup{sum}"));
  EXPECT_THAT(program, HasSubstr("dense+bias+relu"));
}

class LowPrecision : public ModelFixture {
 protected:
  static constexpr int64_t kWidth = 256;

  static Tensor Centered(const Shape& shape, uint64_t seed, float size) {
    Tensor tensor = RandomFloats(shape, seed);
    for (float& value : tensor.values<float>()) value = (value - 1) * size;
    return tensor;
  }

  // The first layer reads raw features, the second is large, and the third is small.
  const std::string path_ = Write(R"(m (float[N, 256] x) => (y) {
      a = MatMul(x, first)  b = Relu(a)  c = Gemm(b, second, bias)  d = Tanh(c)  y = MatMul(d, last) })",
                                  {{"first", Centered({kWidth, kWidth}, 1, 0.3F)},
                                   {"second", Centered({kWidth, kWidth}, 2, 0.3F)},
                                   {"bias", Centered({kWidth}, 3, 1)},
                                   {"last", Centered({kWidth, 2}, 4, 0.3F)}});
  std::vector<std::string> warnings_;

  std::shared_ptr<const Model> LoadIn(Precision precision, std::vector<std::string> lacking = {}) {
    return LoadAfresh(path_, {},
                      {.device = "sim:0",
                       .backends = {SimBackend({.unsupported = std::move(lacking)})},
                       .precision = precision,
                       .warn = [this](std::string_view text) { warnings_.emplace_back(text); }});
  }
};

TEST_F(LowPrecision, IsUsedOnlyForLargeLayersBehindTheFirst) {
  const Tensor x = Centered({40, kWidth}, 5, 2);
  const std::vector<float> exact = FloatsOf(LoadIn(Precision::kFloat32)->Run({x}).value()[0]);
  for (const Precision precision : {Precision::kBfloat16, Precision::kInt8}) {
    const auto model = LoadIn(precision);
    EXPECT_EQ(report_.compile_cache, CacheOutcome::kMiss);
    const std::string program = model->DescribeProgram();
    const std::string marked = absl::StrCat(NameOf(precision), "_dense");
    EXPECT_THAT(program, HasSubstr(marked + "+bias"));
    EXPECT_EQ(program.find(marked), program.rfind(marked));
    const std::vector<float> rough = FloatsOf(model->Run({x}).value()[0]);
    EXPECT_THAT(rough, Not(exact));
    EXPECT_THAT(rough, ::testing::Pointwise(::testing::FloatNear(0.03F), exact));
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(LowPrecision, KeepsRowsIndependent) {
  const auto model = LoadIn(Precision::kInt8);
  EXPECT_TRUE(model->signature().independent_rows);
  const Tensor x = Centered({3, kWidth}, 5, 2);
  const std::vector<float> before = FloatsOf(model->Run({x}).value()[0]);
  std::fill_n(x.values<float>().begin(), kWidth, 1e6F);
  x.values<float>().back() = NAN;
  const std::vector<float> after = FloatsOf(model->Run({x}).value()[0]);
  EXPECT_EQ(after[2], before[2]);
  EXPECT_EQ(after[3], before[3]);
  EXPECT_TRUE(std::isnan(after[4]));
}

TEST_F(LowPrecision, GivesWayToTheNextFinerOneWithAWarning) {
  EXPECT_THAT(LoadIn(Precision::kInt8, {"int8"})->DescribeProgram(), HasSubstr("bf16_dense"));
  EXPECT_THAT(LoadIn(Precision::kBfloat16, {"bf16"})->DescribeProgram(), Not(HasSubstr("_dense")));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("for int8, so dense layers run in bf16"),
                                     HasSubstr("for bf16, so dense layers run in float32")));
}

}  // namespace
}  // namespace larder
