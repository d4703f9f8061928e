#include "device/kernel_check.h"

#include <vector>

#include "base/testing/status_matchers.h"

namespace larder {
namespace {

using enum DType;

TensorView View(const Shape& shape, DType type = kFloat32) {
  return TensorView::Contiguous(type, shape, nullptr);
}

// Registers 0, 1 and 2 hold float32, int64 and bool.
absl::Status CheckStep(const MapStep& step) {
  return CheckKernelSpec(MapSpec{{kFloat32, kInt64, kBool}, {step}});
}

TEST(KernelSpecTest, NamesAndCountsOperands) {
  EXPECT_EQ(NameOf(MapOp::kSoftplus), "Softplus");
  EXPECT_EQ(NameOf(MapOp::kWrapIndex), "WrapIndex");
  EXPECT_EQ(NameOf(ReduceOp::kLastArgMax), "LastArgMax");
  EXPECT_EQ(NameOf(NormalizeSpec{}), "Normalize");
  EXPECT_EQ(OperandCountOf(MapOp::kPosition), 0);
  EXPECT_EQ(OperandCountOf(MapOp::kSoftplus), 1);
  EXPECT_EQ(OperandCountOf(MapOp::kWrapIndex), 2);
  EXPECT_EQ(OperandCountOf(MapOp::kSelect), 3);
}

TEST(CheckKernelSpecTest, AcceptsStepsThatMixTypesByTheRules) {
  LARDER_EXPECT_OK(CheckStep({MapOp::kCast, kFloat16, {1}}));
  LARDER_EXPECT_OK(CheckStep({MapOp::kLess, kBool, {1, 1}}));
  LARDER_EXPECT_OK(CheckStep({MapOp::kSelect, kFloat32, {2, 0, 0}}));
}

TEST(CheckKernelSpecTest, RefusesIllFormedSteps) {
  EXPECT_THAT(CheckStep({static_cast<MapOp>(200)}), IsRefused("Map step 0: unknown operation"));
  EXPECT_THAT(CheckStep({MapOp::kCast, static_cast<DType>(99)}), IsRefused("unknown type"));
  EXPECT_THAT(CheckStep({MapOp::kCast, kString}), IsRefused("Cast does not give string"));
  EXPECT_THAT(CheckStep({MapOp::kNeg, kFloat32, {3}}), IsRefused("register 3 before it is set"));
  EXPECT_THAT(CheckStep({MapOp::kAdd, kFloat32, {0, -1}}), IsRefused("register -1"));
  EXPECT_THAT(CheckStep({MapOp::kAdd, kFloat32, {0, 1}}), IsRefused("int64 as operand 1"));
  EXPECT_THAT(CheckStep({MapOp::kAdd, kBool, {2, 2}}), IsRefused("Add does not give bool"));
  EXPECT_THAT(CheckStep({MapOp::kExp, kInt64, {1}}), IsRefused("Exp does not give int64"));
  EXPECT_THAT(CheckStep({MapOp::kMod, kFloat32}), IsRefused("Mod does not give float32"));
  EXPECT_THAT(CheckStep({MapOp::kEqual, kBool, {0, 1}}), IsRefused("int64 as operand 1"));
  EXPECT_THAT(CheckStep({MapOp::kSelect, kFloat32}), IsRefused("float32 as operand 0"));
  EXPECT_THAT(CheckStep({.op = MapOp::kPosition, .type = kInt64, .integer = kMaxRank}),
              IsRefused("no axis 8"));
}

TEST(CheckKernelSpecTest, BoundsTheRegistersOfAMap) {
  EXPECT_THAT(CheckKernelSpec(MapSpec{}), IsRefused("0 inputs and steps"));
  const std::vector<MapStep> steps(kMaxMapRegisters);
  LARDER_EXPECT_OK(CheckKernelSpec(MapSpec{{}, steps}));
  EXPECT_THAT(CheckKernelSpec(MapSpec{{kBool}, steps}), IsRefused("65 inputs and steps"));
}

TEST(CheckKernelSpecTest, RefusesOtherIllFormedSpecs) {
  EXPECT_THAT(CheckKernelSpec(MapSpec{{kString}, {}}), IsRefused("Map does not take string"));
  EXPECT_THAT(CheckKernelSpec(MatMulSpec{kBool}), IsRefused("MatMul does not take bool"));
  EXPECT_THAT(CheckKernelSpec(ReduceSpec{.type = kInt8}), IsRefused("Reduce does not take int8"));
  EXPECT_THAT(CheckKernelSpec(ReduceSpec{static_cast<ReduceOp>(9)}), IsRefused("unknown"));
  EXPECT_THAT(CheckKernelSpec(GatherSpec{.axis = -1}), IsRefused("no axis -1"));
  EXPECT_THAT(CheckKernelSpec(TopKSpec{kBool}), IsRefused("TopK does not take bool"));
  EXPECT_THAT(CheckKernelSpec(CumSumSpec{kInt8}), IsRefused("CumSum does not take int8"));
  EXPECT_THAT(CheckKernelSpec(ScatterSpec{ScatterOp::kAdd, kBool}), IsRefused("not take bool"));
  EXPECT_THAT(CheckKernelSpec(ScatterSpec{static_cast<ScatterOp>(5)}), IsRefused("unknown"));
}

TEST(CheckKernelSpecTest, RefusesIllFormedTails) {
  const auto check = [](const MapSpec& tail) { return CheckKernelSpec(DenseSpec{.tail = tail}); };
  const MapStep to_float = {.op = MapOp::kCast, .operands = {1}};
  LARDER_EXPECT_OK(check({{kFloat32, kInt64}, {to_float}}));
  EXPECT_THAT(check({{kFloat32}, {to_float}}), IsRefused("register 1"));
  EXPECT_THAT(check({{kInt64, kInt64}, {to_float}}), IsRefused("takes and gives float32"));
  EXPECT_THAT(check({{kFloat32}, {{MapOp::kCast, kInt64}}}), IsRefused("takes and gives float32"));
  EXPECT_THAT(check({{}, {{.op = MapOp::kConstant}}}), IsRefused("takes and gives float32"));
  EXPECT_THAT(check({{kFloat32}, {{MapOp::kPosition, kInt64}, to_float}}), IsRefused("Position"));
}

TEST(CheckKernelSpecTest, RefusesScoresThatAreNoChain) {
  const auto check = [](std::vector<MapStep> steps) {
    return CheckKernelSpec(AttentionSpec{{{kFloat32, kFloat32}, std::move(steps)}});
  };
  const MapStep scale = {MapOp::kMul, kFloat32, {1, 0}};
  const auto refused = IsRefused("more than scale and mask");
  LARDER_EXPECT_OK(check({scale, {MapOp::kExp, kFloat32, {1}}, {MapOp::kSub, kFloat32, {2, 3}}}));
  EXPECT_THAT(check({}), refused);
  EXPECT_THAT(check({{MapOp::kTanh, kFloat32, {0}}}), refused);
  EXPECT_THAT(check({{MapOp::kMul, kFloat32, {0, 0}}}), refused);
  EXPECT_THAT(check({{MapOp::kDiv, kFloat32, {1, 0}}}), refused);
  EXPECT_THAT(check({scale, {MapOp::kAdd, kFloat32, {0, 1}}}), refused);
  EXPECT_THAT(check({scale, {MapOp::kExp, kFloat32, {1}}}), refused);
  EXPECT_THAT(check({{MapOp::kPosition, kInt64}, scale}), refused);
}

struct Launch {
  KernelSpec spec;
  // The constants, the inputs and the output.
  std::vector<TensorView> operands;
  size_t constant_count = 0;
};

absl::Status Check(const Launch& launch) {
  const absl::Span<const TensorView> read(launch.operands.data(), launch.operands.size() - 1);
  return CheckKernelOperands(launch.spec, read.first(launch.constant_count),
                             read.subspan(launch.constant_count), launch.operands.back());
}

std::vector<Launch> ValidLaunches() {
  return {
      {MapSpec{{kInt64}, {{MapOp::kCast}}}, {View({2, 3}, kInt64), View({2, 3})}},
      {DenseSpec{.has_bias = true}, {View({3, 4}), View({4}), View({2, 3}), View({2, 4})}, 2},
      {DenseSpec{.tail = {{kFloat32, kFloat32}, {{.op = MapOp::kAdd, .operands = {0, 1}}}}},
       {View({3, 4}), View({6, 3}), View({2, 3, 4}), View({6, 4})},
       1},
      {MatMulSpec{}, {View({5, 2, 3}), View({5, 3, 4}), View({5, 2, 4})}},
      {ReduceSpec{ReduceOp::kFirstArgMax}, {View({2, 3, 4}), View({2, 4}, kInt64)}},
      {SoftmaxSpec{}, {View({2, 3, 4}), View({2, 3, 4})}},
      {NormalizeSpec{}, {View({2, 3}), View({2, 3})}},
      {NormalizeSpec{.has_shift = true}, {View({2, 3}), View({3}), View({2, 3})}},
      {AttentionSpec{{{kFloat32, kFloat32}, {{MapOp::kAdd, kFloat32, {0, 1}}}}},
       {View({2, 3, 4}), View({2, 5, 4}), View({2, 5, 6}), View({2, 3, 5}), View({2, 3, 6})}},
      {GatherSpec{.axis = 1}, {View({2, 9, 4}), View({2, 3, 4}, kInt64), View({2, 3, 4})}},
      {TopKSpec{}, {View({2, 9, 4}), View({2, 3, 4}, kInt64)}},
      {RecurrentSpec{.cell = RecurrentCell::kLstm, .has_lengths = true},
       {View({3, 20}), View({5, 20}), View({2, 20}), View({6, 7, 3}), View({6, 2, 5}),
        View({6}, kInt64), View({6, 2, 5})},
       3},
      {CumSumSpec{}, {View({2, 3, 4}), View({2, 3, 4})}},
      {ScatterSpec{}, {View({2, 9, 4}), View({2, 3, 4}, kInt64), View({2, 3, 4}), View({2, 9, 4})}},
  };
}

TEST(CheckKernelOperandsTest, RefusesAnyChangeToAValidLaunch) {
  const std::vector<void (*)(TensorView&)> changes = {
      [](TensorView& view) { view.type = kFloat64; },
      [](TensorView& view) { view.rank = 100; },
      [](TensorView& view) { view.sizes[view.rank++] = 1; },
      [](TensorView& view) { ++view.sizes[0]; },
      [](TensorView& view) { ++view.sizes[view.rank - 1]; },
  };
  for (const Launch& valid : ValidLaunches()) {
    const auto refused = IsRefused(NameOf(valid.spec).data());
    LARDER_EXPECT_OK(Check(valid));
    for (size_t i = 0; i < valid.operands.size(); ++i) {
      for (const auto change : changes) {
        Launch changed = valid;
        change(changed.operands[i]);
        EXPECT_THAT(Check(changed), refused) << "operand " << i;
      }
    }
    Launch shorter = valid;
    shorter.operands.erase(shorter.operands.end() - 2);
    EXPECT_THAT(Check(shorter), refused);
  }
}

TEST(CheckKernelOperandsTest, ChecksStridesAndAxes) {
  const TensorView transposed = {.rank = 2, .sizes = {2, 2}, .strides = {1, 2}};
  const TensorView broadcast = {.rank = 2, .sizes = {2, 2}, .strides = {0, 1}};
  LARDER_EXPECT_OK(Check({DenseSpec{}, {transposed, broadcast, View({2, 2})}, 1}));
  EXPECT_THAT(Check({DenseSpec{}, {View({2, 2}), transposed, View({2, 2})}, 1}),
              IsRefused("contiguous rows"));
  EXPECT_THAT(Check({NormalizeSpec{}, {View({2, 2}), broadcast}}), IsRefused("overlap"));
  const MapSpec position = {{}, {{.op = MapOp::kPosition, .type = kInt64, .integer = 1}}};
  EXPECT_THAT(Check({position, {View({2}, kInt64)}}), IsRefused("axis"));
  EXPECT_THAT(Check({GatherSpec{.axis = 1}, {View({2}), View({2}, kInt64), View({2})}}),
              IsRefused("axis"));
  EXPECT_THAT(Check({TopKSpec{}, {View({1, 2, 1}), View({1, 3, 1}, kInt64)}}), IsRefused("k <= n"));
}

}  // namespace
}  // namespace larder
