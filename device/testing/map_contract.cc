#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "device/kernel_check.h"
#include "device/testing/array.h"
#include "device/testing/contract.h"

namespace larder {
namespace {

using enum DType;

std::vector<DType> CopyableTypes() {
  std::vector<DType> types;
  for (int number = 0; number < 32; ++number) {
    const auto type = DTypeFromNumber(number);
    if (type.has_value() && type != DType::kString) types.push_back(*type);
  }
  return types;
}

Array Vector(DType type, const ExactNumbers& values) {
  return Array::Contiguous(type, {std::ssize(values)}).Assign(values);
}

// Results below the smallest normal number need only be near it.
Tolerance ToleranceOf(MapOp op, DType type) {
  const bool is_exact =
      !IsFloatingPoint(type) || (op != MapOp::kPow && (op < MapOp::kSqrt || op > MapOp::kSoftplus));
  if (is_exact) return {.relative = type == DType::kFloat64 ? 3e-16 : 0};
  return type == kFloat32 ? Tolerance{1e-38, 1e-6} : Tolerance{1e-300, 1e-14};
}

// Every pair of awkward values, but for divisions of integers by zero.
std::vector<Array> AwkwardPairs(MapOp op, DType type) {
  const bool refuses_zero = !IsFloatingPoint(type) && op >= MapOp::kDiv && op <= MapOp::kRemainder;
  ExactNumbers firsts;
  ExactNumbers seconds;
  for (const ExactNumber first : AwkwardValues(type)) {
    for (const ExactNumber second : AwkwardValues(type)) {
      if (refuses_zero && second == 0) continue;
      firsts.push_back(first);
      seconds.push_back(second);
    }
  }
  return {Vector(type, firsts), Vector(type, seconds)};
}

// Adds a step of exact arithmetic, so that a whole expression has one right answer.
void AddAnyStep(RandomOperands& generator, int64_t rank, MapSpec& spec) {
  const auto registers = static_cast<int64_t>(spec.input_types.size() + spec.steps.size());
  const auto any_register = [&] { return static_cast<int>(generator.Between(0, registers)); };
  MapStep& step = spec.steps.emplace_back();
  do {
    step = {.op = generator.Pick<MapOp>({MapOp::kConstant, MapOp::kPosition, MapOp::kCast,
                                         MapOp::kNeg, MapOp::kAdd, MapOp::kAdd, MapOp::kSub,
                                         MapOp::kSub, MapOp::kMax, MapOp::kLess, MapOp::kLess,
                                         MapOp::kSelect, MapOp::kSelect}),
            .type = generator.Pick<DType>({kFloat32, kFloat32, kInt64, DType::kBool}),
            .operands = {any_register(), any_register(), any_register()},
            .real = 0.25,
            .integer = generator.Between(0, 7)};
  } while (!CheckKernelSpec(spec).ok() || (step.op == MapOp::kPosition && step.integer >= rank) ||
           (step.op == MapOp::kConstant && !generator.OneIn(8)));
}

TEST_P(ComputeKernelsContract, MapsAwkwardValuesWithEveryOperation) {
  for (int number = static_cast<int>(MapOp::kNeg); number < static_cast<int>(MapOp::kWrapIndex);
       ++number) {
    const auto op = static_cast<MapOp>(number);
    int types_tried = 0;
    for (const DType type : CopyableTypes()) {
      const DType result = op >= MapOp::kEqual ? DType::kBool : type;
      const MapSpec spec = {{type, type}, {{.op = op, .type = result, .operands = {0, 1}}}};
      if (!CheckKernelSpec(spec).ok()) continue;
      SCOPED_TRACE(NameOf(op));
      const std::vector<Array> pairs = AwkwardPairs(op, type);
      ExpectReference(spec, pairs, Array::Contiguous(result, pairs[0].shape()),
                      ToleranceOf(op, type));
      ++types_tried;
    }
    EXPECT_GE(types_tried, 2) << NameOf(op);
  }
}

TEST_P(ComputeKernelsContract, ElementaryFunctionsAreAccurateOverTheirRange) {
  ExactNumbers values;
  for (int i = -3000; i <= 3000; ++i) {
    values.push_back(i / 601.0L);
    values.push_back(std::pow(1.029L, i));
    values.push_back(i / 29.0L);
  }
  for (const MapOp op :
       {MapOp::kExp, MapOp::kLog, MapOp::kTanh, MapOp::kErf, MapOp::kSigmoid, MapOp::kSoftplus}) {
    SCOPED_TRACE(NameOf(op));
    ExpectReference(MapSpec{{kFloat32}, {{.op = op}}}, {Vector(kFloat32, values)},
                    Array::Contiguous(kFloat32, {std::ssize(values)}), ToleranceOf(op, kFloat32));
  }
}

TEST_P(ComputeKernelsContract, CastsBetweenAllTypes) {
  for (const DType from : CopyableTypes()) {
    const Array input = Vector(from, AwkwardValues(from));
    for (const DType to : CopyableTypes()) {
      ExpectReference(MapSpec{{from}, {{.op = MapOp::kCast, .type = to}}}, {input},
                      Array::Contiguous(to, input.shape()));
    }
  }
}

TEST_P(ComputeKernelsContract, FillsAndSelectsEveryType) {
  for (const DType type : CopyableTypes()) {
    const Shape shape = {3, 11};
    const MapStep constant = {.type = type, .real = -2.7, .integer = (int64_t{1} << 62) + 3};
    ExpectReference(MapSpec{{}, {constant}}, {}, random_.AnyOutput(type, shape));
    const MapStep select = {.op = MapOp::kSelect, .type = type, .operands = {0, 1, 2}};
    ExpectReference(MapSpec{{DType::kBool, type}, {constant, select}},
                    {random_.AnyInput(DType::kBool, shape), random_.AnyInput(type, shape)},
                    random_.AnyOutput(type, shape));
  }
}

// The CPU has one loop for a comparison and a select that share an operand.
TEST_P(ComputeKernelsContract, SelectsByComparingWhatItSelects) {
  std::vector<Array> inputs = AwkwardPairs(MapOp::kLess, kFloat32);
  const Shape shape = inputs[0].shape();
  inputs.push_back(random_.AnyInput(kFloat32, shape));
  for (int arms = 0; arms < 9; ++arms) {
    MapSpec spec = {{kFloat32, kFloat32, kFloat32},
                    {{.op = MapOp::kLess, .type = DType::kBool, .operands = {0, 1}},
                     {.op = MapOp::kSelect, .operands = {3, arms / 3, arms % 3}}}};
    ExpectReference(spec, inputs, Array::Contiguous(kFloat32, shape));
    spec.steps.push_back({.op = MapOp::kSelect, .operands = {3, 2, 4}});
    ExpectReference(spec, inputs, Array::Contiguous(kFloat32, shape));
  }
}

TEST_P(ComputeKernelsContract, IntegerDivisionByZeroFails) {
  for (const MapOp op : {MapOp::kDiv, MapOp::kMod, MapOp::kRemainder}) {
    for (const DType type : {DType::kInt32, kInt64}) {
      ExpectReference(MapSpec{{type, type}, {{.op = op, .type = type, .operands = {0, 1}}}},
                      {Vector(type, {4, 5}), Vector(type, {2, 0})}, Array::Contiguous(type, {2}));
    }
  }
}

TEST_P(ComputeKernelsContract, WrapsIndicesAndRefusesThoseOutside) {
  const MapSpec spec = {{kInt64, kInt64},
                        {{.op = MapOp::kWrapIndex, .type = kInt64, .operands = {0, 1}}}};
  for (const ExactNumber index : AwkwardValues(kInt64)) {
    for (const ExactNumber size : ExactNumbers{LowestOf(kInt64), 0, 7, HighestOf(kInt64)}) {
      ExpectReference(spec, {Vector(kInt64, {index}), Vector(kInt64, {size})},
                      Array::Contiguous(kInt64, {1}));
    }
  }
}

TEST_P(ComputeKernelsContract, CopiesBetweenRandomLayouts) {
  for (int round = 0; round < 120; ++round) {
    const DType type = random_.Pick(CopyableTypes());
    const Shape shape = random_.AnyShape(round % (kMaxRank + 1), round % 10 == 0 ? 60000 : 3000);
    ExpectReference(MapSpec{{type}, {}}, {random_.AnyInput(type, shape)},
                    random_.AnyOutput(type, shape));
  }
}

TEST_P(ComputeKernelsContract, MapsRandomExpressionsOverRandomLayouts) {
  for (int round = 0; round < 120; ++round) {
    SCOPED_TRACE(absl::StrCat("round ", round));
    const Shape shape = random_.AnyShape(random_.Between(0, 5), round % 10 == 1 ? 30000 : 3000);
    MapSpec spec;
    std::vector<Array> inputs;
    for (int64_t i = random_.Between(0, 3); i > 0; --i) {
      spec.input_types.push_back(random_.Pick<DType>({kFloat32, kFloat32, kInt64}));
      inputs.push_back(random_.AnyInput(spec.input_types.back(), shape));
    }
    const int64_t steps =
        round % 20 == 0 ? kMaxMapRegisters - std::ssize(inputs) : random_.Between(1, 5);
    for (int64_t i = 0; i < steps; ++i) AddAnyStep(random_, std::ssize(shape), spec);
    ExpectReference(spec, inputs, random_.AnyOutput(spec.steps.back().type, shape));
  }
}

// Unlike in a random expression, every element of each operand reaches the result.
TEST_P(ComputeKernelsContract, CombinesBroadcastOperandsAndPositions) {
  for (int round = 0; round < 60; ++round) {
    const Shape shape = random_.AnyShape(random_.Between(1, 4), 20000);
    const MapSpec spec = {{kFloat32, kFloat32},
                          {{.op = MapOp::kPosition,
                            .type = kInt64,
                            .integer = random_.Between(0, std::ssize(shape) - 1)},
                           {.op = MapOp::kCast, .operands = {2}},
                           {.op = MapOp::kSub, .operands = {0, 1}},
                           {.op = MapOp::kAdd, .operands = {3, 4}}}};
    ExpectReference(spec, {random_.AnyInput(kFloat32, shape), random_.AnyInput(kFloat32, shape)},
                    random_.AnyOutput(kFloat32, shape));
  }
}

}  // namespace
}  // namespace larder
