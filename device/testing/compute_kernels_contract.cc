#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/testing/array.h"
#include "device/testing/contract.h"

namespace larder {
namespace {

using enum DType;

// For a float32 sum of `terms` numbers in [-1, 1]. It leaves no room for a lower precision. The
// relative part is for broadcast operands, whose terms are equal and so all round the same way.
Tolerance ToleranceOfSum(int64_t terms) {
  return {1e-6 + 1e-7 * static_cast<double>(terms), 1e-6 + 3e-8 * static_cast<double>(terms)};
}

// Overwrites a few elements with picks from `values`.
Array Sprinkle(RandomOperands& generator, Array array, const ExactNumbers& values) {
  ExactNumbers all = array.values();
  for (int i = 0; i < 3 && !all.empty(); ++i)
    all[generator.Between(0, std::ssize(all) - 1)] = generator.Pick(values);
  return array.Assign(all);
}

Array SometimesNotFinite(RandomOperands& generator, Array array) {
  if (!IsFloatingPoint(array.type()) || !generator.OneIn(4)) return array;
  return Sprinkle(generator, array, {NAN, INFINITY, -INFINITY});
}

Array Filled(RandomOperands& generator, const Shape& shape, const Shape& strides) {
  return Array(kFloat32, shape, strides)
      .Assign(generator.SmallValues(kFloat32, ElementCountOf(shape)));
}

TEST_P(ComputeKernelsContract, RefusesABadSpecOrConstants) {
  ComputeKernels& kernels = *device_.compute_kernels;
  const auto refused = StatusIs(absl::StatusCode::kInvalidArgument);
  const TensorView weights = UploadArray(random_.AnyInput(kFloat32, {3, 4}));
  EXPECT_THAT(kernels.Prepare(MapSpec{}, {}), refused);
  EXPECT_THAT(kernels.Prepare(DenseSpec{}, {}), refused);
  EXPECT_THAT(kernels.Prepare(DenseSpec{.has_bias = true}, {weights, weights}), refused);
  EXPECT_THAT(kernels.Prepare(SoftmaxSpec{}, {weights}), refused);
  EXPECT_TRUE(kernels.Supports(DenseSpec{}));
}

TEST_P(ComputeKernelsContract, RunsRandomDenseLayers) {
  for (int round = 0; round < 100; ++round) {
    const Shape sizes = random_.AnyShape(3, 100000);
    const int64_t m = sizes[0];
    const int64_t k = sizes[1];
    const int64_t n = sizes[2];
    const DenseSpec spec = {.has_bias = random_.OneIn(2), .relu = random_.OneIn(2)};
    const Array x = Filled(random_, {m, k}, {random_.Pick<int64_t>({k, k, k + 3, -k, 0}), 1});
    std::vector<Array> operands = {SometimesNotFinite(random_, x),
                                   random_.AnyInput(kFloat32, {k, n})};
    if (spec.has_bias) operands.push_back(random_.AnyInput(kFloat32, {n}));
    const Shape strides = {random_.Pick<int64_t>({n, n + 5, -n}), 1};
    ExpectReference(spec, operands, Array(kFloat32, {m, n}, strides), ToleranceOfSum(k));
  }
}

TEST_P(ComputeKernelsContract, RunsLargeDenseLayersBetweenSlicesAndKeepsNan) {
  constexpr int64_t kRows = 67;
  constexpr int64_t kDepth = 615;
  constexpr int64_t kWidth = 330;
  const Array weights = random_.AnyInput(kFloat32, {kDepth, kWidth});
  const Array x = Sprinkle(random_, Filled(random_, {kRows, kDepth}, {kDepth + 9, 1}), {NAN});
  const Array output(kFloat32, {kRows, kWidth}, {kWidth + 2, 1});
  ExpectReference(DenseSpec{.has_bias = true, .relu = true},
                  {x, weights, Filled(random_, {kWidth}, {1})}, output, ToleranceOfSum(kDepth));
  ExpectReference(DenseSpec{}, {x, weights}, output, ToleranceOfSum(kDepth));
}

// A tail of up to three operations, each of which has an operand of its own.
MapSpec AnyTail(RandomOperands& generator) {
  using enum MapOp;
  const int count = static_cast<int>(generator.Between(1, 3));
  MapSpec tail = {.input_types = std::vector(count + 1, kFloat32)};
  const auto add = [&](const MapStep& step) {
    tail.steps.push_back(step);
    return count + static_cast<int>(tail.steps.size());
  };
  for (int operand = 1, y = 0; operand <= count; ++operand) {
    const auto op = generator.Pick<MapOp>({kAdd, kAdd, kMul, kMul, kRelu, kSelect, kSelect, kSub});
    if (op != kSelect) {
      const bool swaps = op != kRelu && generator.OneIn(2);
      y = add({.op = op, .operands = {swaps ? operand : y, swaps ? y : operand}});
      continue;
    }
    const int below = add({kLess, kBool, {y, add({.op = kConstant})}});
    y = add({.op = kSelect, .operands = {below, add({.op = kMul, .operands = {y, operand}}), y}});
  }
  return tail;
}

TEST_P(ComputeKernelsContract, RunsDenseLayersWithRandomTails) {
  for (int round = 0; round < 60; ++round) {
    // Some layers are deep enough to be summed in parts, or large enough for several threads.
    const bool large = round % 10 == 0;
    const int64_t k = large ? random_.Pick<int64_t>({30, 530}) : random_.Between(0, 40);
    const auto n = random_.Pick<int64_t>({1, 3, 16, 21, 64, 70, 140});
    const Shape shape = {random_.Between(1, 2), random_.Between(1, 3),
                         large ? 12000 / (k + n) : random_.Between(1, 13), n};
    const int64_t m = ElementCountOf(shape) / n;
    const DenseSpec spec = {random_.OneIn(2), random_.OneIn(4), AnyTail(random_)};
    if (!device_.compute_kernels->Supports(spec)) GTEST_SKIP() << "The device has no tails.";
    std::vector<Array> operands = {SometimesNotFinite(random_, Filled(random_, {m, k}, {k, 1}))};
    for (int i = 1; i < spec.input_count(); ++i) {
      const auto strides = random_.Pick<Shape>({{shape[1] * shape[2] * n, shape[2] * n, n, 1},
                                                {shape[1] * n, n, 0, 1},
                                                {0, 0, n, 1},
                                                {0, 0, 0, 1},
                                                {0, 0, 0, 0}});
      operands.push_back(random_.OneIn(6) ? random_.AnyInput(kFloat32, shape)
                                          : Filled(random_, shape, strides));
    }
    operands.push_back(random_.AnyInput(kFloat32, {k, n}));
    if (spec.has_bias) operands.push_back(random_.AnyInput(kFloat32, {n}));
    const Shape strides = {random_.Pick<int64_t>({n, n + 5, -n}), 1};
    ExpectReference(spec, operands, Array(kFloat32, {m, n}, strides), ToleranceOfSum(k + 8));
  }
}

// Every operand is a number that the precision holds exactly, so the results are float32's. Each
// row of x spans 255 steps of its own size, and each column of weights has one magnitude.
TEST_P(ComputeKernelsContract, MultipliesExactlyWhatALowPrecisionHolds) {
  for (int round = 0; round < 24; ++round) {
    const Precision precision = round % 2 == 0 ? Precision::kInt8 : Precision::kBfloat16;
    const auto m = random_.Pick<int64_t>({1, 3, 17, 200});
    const auto k = random_.Pick<int64_t>({2, 37, m < 100 ? 260 : 64});
    const auto n = random_.Pick<int64_t>({1, 21, m < 100 ? 600 : 130});
    const DenseSpec spec = {random_.OneIn(2), random_.OneIn(3),
                            round % 3 == 0 ? AnyTail(random_) : MapSpec(), precision};
    if (!device_.compute_kernels->Supports(spec)) continue;
    ExactNumbers x;
    for (int64_t i = 0; i < m; ++i) {
      const ExactNumber step = std::ldexp(1.0, static_cast<int>(-random_.Between(8, 11)));
      const int64_t lowest = -random_.Between(0, 255);
      x.insert(x.end(), {lowest * step, (lowest + 255) * step});
      for (int64_t j = 2; j < k; ++j) x.push_back((lowest + random_.Between(0, 255)) * step);
    }
    ExactNumbers weights;
    for (int64_t i = 0; i < k * n; ++i)
      weights.push_back(
          std::ldexp(static_cast<double>(random_.Between(-1, 1)), static_cast<int>(-(i % n % 3))));
    std::vector<Array> operands = {Array(kFloat32, {m, k}, {k + 3, 1}).Assign(x)};
    for (int i = 1; i < spec.input_count(); ++i)
      operands.push_back(random_.AnyInput(kFloat32, {m, n}));
    operands.push_back(random_.AnyOutput(kFloat32, {k, n}).Assign(weights));
    if (spec.has_bias) operands.push_back(random_.AnyInput(kFloat32, {n}));
    ExpectReference(spec, operands, Array(kFloat32, {m, n}, {n + 5, 1}), ToleranceOfSum(k + 8));
  }
}

TEST_P(ComputeKernelsContract, MultipliesRandomMatrices) {
  for (int round = 0; round < 250; ++round) {
    const DType type =
        round % 5 != 0 ? kFloat32 : random_.Pick<DType>({DType::kFloat64, DType::kInt32, kInt64});
    Shape shape = random_.AnyShape(random_.Between(0, 2), 8);
    const Shape sizes = random_.AnyShape(3, type == kFloat32 ? 30000 : 1000);
    const auto with = [&](int64_t rows, int64_t columns) {
      Shape whole = shape;
      whole.insert(whole.end(), {rows, columns});
      return whole;
    };
    Array a = SometimesNotFinite(random_, random_.AnyInput(type, with(sizes[0], sizes[1])));
    if (!IsFloatingPoint(type)) a = Sprinkle(random_, a, AwkwardValues(type));
    ExpectReference(MatMulSpec{type}, {a, random_.AnyInput(type, with(sizes[1], sizes[2]))},
                    random_.AnyOutput(type, with(sizes[0], sizes[2])),
                    IsFloatingPoint(type) ? ToleranceOfSum(sizes[1]) : Tolerance{});
  }
}

TEST_P(ComputeKernelsContract, MultipliesByTransposedMatrices) {
  for (const Shape& sizes : {Shape{9, 27, 64, 27}, Shape{5, 1, 40, 50}, Shape{2, 200, 130, 70}}) {
    const int64_t batch = sizes[0];
    const int64_t m = sizes[1];
    const int64_t k = sizes[2];
    const int64_t n = sizes[3];
    ExpectReference(MatMulSpec{},
                    {Filled(random_, {batch, m, k}, {m * k, k, 1}),
                     Filled(random_, {batch, k, n}, {n * k, 1, k})},
                    Array::Contiguous(kFloat32, {batch, m, n}), ToleranceOfSum(k));
  }
}

// The CPU joins products that share an operand, and has loops of their own for vectors.
TEST_P(ComputeKernelsContract, MultipliesVectorsAndSharedOperands) {
  for (int round = 0; round < 100; ++round) {
    const int64_t outer = random_.Pick<int64_t>({1, 3, 70});
    const int64_t inner = random_.Between(1, 2);
    const int64_t m = random_.Pick<int64_t>({1, 1, 2, 19});
    const int64_t k = random_.Pick<int64_t>({1, 6, 16, 37});
    const int64_t n = random_.Pick<int64_t>({1, 1, 8, outer == 70 ? 17 : 115});
    const auto stack = [&](int64_t rows, int64_t columns, bool transposed) {
      const int64_t size = rows * columns;
      return Filled(random_, {outer, inner, rows, columns},
                    {random_.OneIn(3) ? 0 : inner * size, random_.OneIn(3) ? 0 : size,
                     transposed ? 1 : columns, transposed ? rows : 1});
    };
    const Array a = SometimesNotFinite(random_, stack(m, k, false));
    ExpectReference(MatMulSpec{}, {a, stack(k, n, random_.OneIn(2))},
                    Array::Contiguous(kFloat32, {outer, inner, m, n}), ToleranceOfSum(k));
  }
}

// The CPU cuts these into several bands of rows, and passes over their depth more than once. For
// the wide one it packs the transposed left operand too.
TEST_P(ComputeKernelsContract, MultipliesATallMatrix) {
  for (const auto& [m, n] : {std::pair<int64_t, int64_t>{395, 3}, {67, 70}}) {
    ExpectReference(MatMulSpec{},
                    {Filled(random_, {m, 260}, {1, m}), Filled(random_, {260, n}, {n, 1})},
                    Array::Contiguous(kFloat32, {m, n}), ToleranceOfSum(260));
  }
}

TEST_P(ComputeKernelsContract, AddsRepeatedIndicesAlongALine) {
  for (const ExactNumber last : {-5, 5}) {
    ExpectReference(ScatterSpec{.op = ScatterOp::kAdd},
                    {Array::Contiguous(kFloat32, {2, 5, 1}).Assign({1, 2, 3}),
                     Array::Contiguous(kInt64, {2, 4, 1}).Assign({4, 0, 4, -1, 2, 2, 1, last}),
                     Array::Contiguous(kFloat32, {2, 4, 1}).Assign({8, 16, 32})},
                    Array::Contiguous(kFloat32, {2, 5, 1}));
  }
}

TEST_P(ComputeKernelsContract, ReducesRandomLayouts) {
  for (int round = 0; round < 360; ++round) {
    const auto op = static_cast<ReduceOp>(round % 9);
    const auto type = random_.Pick<DType>(
        {kFloat32, kFloat32, kFloat32, DType::kFloat64, DType::kInt32, kInt64, DType::kBool});
    const Shape shape = random_.AnyShape(3, round % 20 == 0 ? 60000 : 2000);
    Array x = SometimesNotFinite(random_, random_.AnyInput(type, shape));
    if (!IsFloatingPoint(type) && op != ReduceOp::kMean)
      x = Sprinkle(random_, x, AwkwardValues(type));
    const bool rounds = IsFloatingPoint(type) && op <= ReduceOp::kProduct;
    // A long product underflows to zero in its own type, and then meets an infinity.
    if (rounds && op == ReduceOp::kProduct) x.Assign({1.25, -0.75, 1.0625});
    ExpectReference(
        ReduceSpec{op, type}, {x},
        random_.AnyOutput(op >= ReduceOp::kFirstArgMax ? kInt64 : type, {shape[0], shape[2]}),
        rounds ? Tolerance{ToleranceOfSum(shape[1]).absolute, 1e-5} : Tolerance{});
  }
}

TEST_P(ComputeKernelsContract, ReducesNoElements) {
  for (int number = 0; number <= static_cast<int>(ReduceOp::kLastArgMin); ++number) {
    const auto op = static_cast<ReduceOp>(number);
    for (const DType type : {kFloat32, DType::kFloat64, DType::kInt32, kInt64, DType::kBool}) {
      ExpectReference(ReduceSpec{op, type}, {Array::Contiguous(type, {2, 0, 3})},
                      Array::Contiguous(op >= ReduceOp::kFirstArgMax ? kInt64 : type, {2, 3}));
    }
  }
}

TEST_P(ComputeKernelsContract, ALongSumKeepsItsDigits) {
  for (const int64_t inner : {1, 2}) {
    ExpectReference(ReduceSpec{}, {Array::Contiguous(kFloat32, {1, 200000, inner}).Assign({0.1})},
                    Array::Contiguous(kFloat32, {1, inner}), {.relative = 2e-5});
  }
}

TEST_P(ComputeKernelsContract, TakesTheSoftmaxOfRandomLayouts) {
  for (int round = 0; round < 100; ++round) {
    const Shape shape = random_.AnyShape(3, 8000);
    const Array x = Sprinkle(random_, random_.AnyInput(kFloat32, shape), {-1e9, -10000, 30, 500});
    const bool log = round % 2 == 0;
    ExpectReference(SoftmaxSpec{log}, {SometimesNotFinite(random_, x)},
                    random_.AnyOutput(kFloat32, shape), {log ? 5e-6 : 1e-30, 1e-5});
  }
}

TEST_P(ComputeKernelsContract, NormalizesRandomLayouts) {
  for (int round = 0; round < 80; ++round) {
    const Shape shape = random_.AnyShape(2, 15000);
    ExpectReference(NormalizeSpec{0.01F},
                    {SometimesNotFinite(random_, random_.AnyInput(kFloat32, shape))},
                    random_.AnyOutput(kFloat32, shape), {3e-5, 1e-5});
  }
  // The mean of the squares less the square of the mean would lose every digit here.
  ExpectReference(NormalizeSpec{}, {Array::Contiguous(kFloat32, {1, 64}).Assign({1e5, 1e5 + 1})},
                  Array::Contiguous(kFloat32, {1, 64}), {.relative = 1e-5});
}

TEST_P(ComputeKernelsContract, ScalesAndShiftsWhatItNormalizes) {
  for (int round = 0; round < 48; ++round) {
    const NormalizeSpec spec = {0.01F, round % 2 == 0, round % 4 > 1, round % 8 > 3};
    if (!device_.compute_kernels->Supports(spec)) continue;
    const Shape shape = random_.AnyShape(2, 3000);
    std::vector<Array> operands = {SometimesNotFinite(random_, random_.AnyInput(kFloat32, shape))};
    for (const bool has_line : {spec.has_scale, spec.has_shift}) {
      if (has_line) operands.push_back(random_.AnyInput(kFloat32, {shape[1]}));
    }
    ExpectReference(spec, operands, random_.AnyOutput(kFloat32, shape), {3e-5, 1e-5});
  }
}

TEST_P(ComputeKernelsContract, GathersRandomLayouts) {
  for (int round = 0; round < 250; ++round) {
    const auto type =
        random_.Pick<DType>({kFloat32, kFloat32, kInt64, DType::kFloat16, DType::kInt8});
    const Shape shape = random_.AnyShape(random_.Between(1, 5), round % 20 == 0 ? 60000 : 2000);
    const auto axis = static_cast<int>(random_.Between(0, std::ssize(shape) - 1));
    Shape data_shape = shape;
    const int64_t n = data_shape[axis] = random_.Between(0, 20);
    Shape along_axis(shape.size());
    along_axis[axis] = 1;
    Array indices =
        random_.OneIn(2) ? Array(kInt64, shape, along_axis) : random_.AnyInput(kInt64, shape);
    ExactNumbers values(101);
    for (ExactNumber& index : values) index = n == 0 ? 0 : random_.Between(-n, n - 1);
    indices.Assign(values);
    if (random_.OneIn(10))
      indices = Sprinkle(random_, indices, {ExactNumber(n), ExactNumber(-n - 1), LowestOf(kInt64)});
    ExpectReference(GatherSpec{type, axis}, {random_.AnyInput(type, data_shape), indices},
                    random_.AnyOutput(type, shape));
  }
}

TEST_P(ComputeKernelsContract, GathersTheSameColumnsOfEveryRow) {
  ExactNumbers triangle;
  for (int i = 0; i < 27 * 27; ++i) {
    if (i % 27 < i / 27) triangle.push_back(i);
  }
  ExactNumbers scattered(1500);
  for (ExactNumber& index : scattered) index = random_.Between(-729, 728);
  for (const ExactNumbers& columns : {triangle, scattered}) {
    const int64_t n = std::ssize(columns);
    for (const int64_t rows : {1, 100}) {
      ExpectReference(GatherSpec{kFloat32, 1},
                      {Filled(random_, {rows, 729}, {729, 1}),
                       Array(kInt64, {rows, n}, {0, 1}).Assign(columns)},
                      Array(kFloat32, {rows, n}, {n + 64, 1}));
    }
  }
}

DType AnyNumberType(RandomOperands& generator) {
  return generator.Pick<DType>({kFloat32, kFloat32, DType::kFloat64, DType::kInt32, kInt64});
}

TEST_P(ComputeKernelsContract, FindsTheTopKOfRandomLayouts) {
  for (int round = 0; round < 150; ++round) {
    const DType type = AnyNumberType(random_);
    const Shape shape = round % 10 == 0 ? Shape{3, 5000, 1} : random_.AnyShape(3, 2000);
    const int64_t k =
        random_.Between(0, random_.OneIn(3) ? shape[1] : std::min<int64_t>(shape[1], 10));
    ExpectReference(TopKSpec{type, random_.OneIn(2)},
                    {Sprinkle(random_, random_.AnyInput(type, shape), AwkwardValues(type))},
                    random_.AnyOutput(kInt64, {shape[0], k, shape[2]}));
  }
}

// The CPU estimates a threshold from the start of a long line, and selects in many rounds.
TEST_P(ComputeKernelsContract, FindsTheTopKOfLongLines) {
  for (int round = 0; round < 12; ++round) {
    const int64_t n = random_.Pick<int64_t>({700, 3000, 9000});
    ExactNumbers values = random_.SmallValues(round % 2 == 0 ? kFloat32 : kInt32, n);
    if (round % 3 == 0) std::fill_n(values.begin(), n - 50, round % 4 < 2 ? -kInfinity : kInfinity);
    ExpectReference(
        TopKSpec{kFloat32, random_.OneIn(2)},
        {SometimesNotFinite(random_, Array::Contiguous(kFloat32, {1, n, 1}).Assign(values))},
        Array::Contiguous(kInt64, {1, random_.Pick<int64_t>({1, 20, 100}), 1}));
  }
}

TEST_P(ComputeKernelsContract, FindsTheTopKOfSortedAndOfEqualElements) {
  ExactNumbers rising(3000);
  std::iota(rising.begin(), rising.end(), 0);
  for (const ExactNumbers& values :
       {rising, ExactNumbers{0.0L, -0.0L}, ExactNumbers{NAN}, ExactNumbers{1, NAN}}) {
    for (const bool smallest : {false, true}) {
      ExpectReference(TopKSpec{kFloat32, smallest},
                      {Array::Contiguous(kFloat32, {1, 3000, 1}).Assign(values)},
                      Array::Contiguous(kInt64, {1, 7, 1}));
    }
  }
}

// Whole numbers make every score exact, so that the order is certain and has many ties.
void ExpectRowProduct(RandomOperands& generator, int64_t m, int64_t d, int64_t n,
                      const auto& expect_reference) {
  const auto whole_numbers = [&](int64_t rows) {
    const int64_t stride = generator.Pick<int64_t>({d, d, d + 3, -d});
    return SometimesNotFinite(
        generator,
        Array(kFloat32, {rows, d}, {stride, 1}).Assign(generator.SmallValues(kInt32, rows * d)));
  };
  RowProductSpec spec = {.keep = static_cast<RowProductSpec::Keep>(generator.Between(0, 2))};
  std::vector<Array> operands = {whole_numbers(m), whole_numbers(n)};
  for (int64_t count = generator.Between(0, 2); count > 0; --count) {
    spec.adjustments.push_back(
        generator.Pick<MapOp>({MapOp::kAdd, MapOp::kSub, MapOp::kMul, MapOp::kDiv}));
    operands.push_back(generator.AnyInput(kFloat32, {m, n}).Assign({2, -4, 0.5, 1, 1, -1, 8}));
  }
  const int64_t k = generator.Between(0, generator.OneIn(4) ? n : std::min<int64_t>(n, 40));
  expect_reference(spec, operands,
                   spec.keep == RowProductSpec::Keep::kAll
                       ? Array(kFloat32, {m, n}, {n + 2, 1})
                       : generator.AnyOutput(kFloat32, {m, 3, k}));
}

TEST_P(ComputeKernelsContract, MultipliesByEachRowAndKeepsTheBest) {
  if (!device_.compute_kernels->Supports(RowProductSpec{})) GTEST_SKIP() << "no such kernel";
  const auto expect = [&](const auto&... arguments) { ExpectReference(arguments...); };
  for (int round = 0; round < 120; ++round) {
    const Shape sizes = random_.AnyShape(3, 20000);
    ExpectRowProduct(random_, sizes[0], sizes[1], sizes[2], expect);
  }
  // The CPU's threads share out the matrix's rows in the first two, and the rows of x in the last.
  for (int round = 0; round < 3; ++round) {
    ExpectRowProduct(random_, 1 + round, 19, 4000, expect);
    ExpectRowProduct(random_, 17, 18, 2000, expect);
    ExpectRowProduct(random_, 300, 5, 70, expect);
  }
}

// The matrix is large enough for the CPU to keep a quantised copy of it.
TEST_P(ComputeKernelsContract, KeepsNothingOfAMatrixWhoseRevisionHasChanged) {
  if (!device_.compute_kernels->Supports(RowProductSpec{})) GTEST_SKIP() << "no such kernel";
  constexpr int64_t kRows = 4096;
  constexpr int64_t kDepth = 64;
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto kernel,
      device_.compute_kernels->Prepare(RowProductSpec{RowProductSpec::Keep::kLargest}, {}));
  std::vector<float> values(kRows * kDepth);
  std::iota(values.begin(), values.end(), 0);
  float* const rows = Upload(values);
  float* const best = Upload(std::vector<float>(3));
  const auto ones =
      TensorView::Contiguous(kFloat32, {1, kDepth}, Upload(std::vector<float>(kDepth, 1)));
  TensorView matrix = TensorView::Contiguous(kFloat32, {kRows, kDepth}, rows);
  int64_t changed = 0;
  for (const uint64_t revision : {1, 2, 0, 0, 3}) {
    changed += 300;
    stream().Copy(CopyKind::kDeviceToDevice, rows + changed * kDepth,
                  Upload(std::vector{1e5F * static_cast<float>(changed)}), sizeof(float));
    matrix.revision = revision;
    kernel->Launch(stream(), {ones, matrix}, TensorView::Contiguous(kFloat32, {1, 3, 1}, best));
    EXPECT_EQ(Download(best, 3)[2], changed);
  }
}

TEST_P(ComputeKernelsContract, TakesRunningSumsOfRandomLayouts) {
  for (int round = 0; round < 80; ++round) {
    const DType type = AnyNumberType(random_);
    const Shape shape = random_.AnyShape(3, round % 20 == 0 ? 30000 : 2000);
    Array x = SometimesNotFinite(random_, random_.AnyInput(type, shape));
    if (!IsFloatingPoint(type)) x = Sprinkle(random_, x, AwkwardValues(type));
    ExpectReference(CumSumSpec{type}, {x}, random_.AnyOutput(type, shape),
                    IsFloatingPoint(type) ? Tolerance{1e-6, 1e-6} : Tolerance{});
  }
}

TEST_P(ComputeKernelsContract, ScattersRandomLayouts) {
  for (int round = 0; round < 150; ++round) {
    const auto op = static_cast<ScatterOp>(round % 5);
    const DType type = op == ScatterOp::kReplace
                           ? random_.Pick<DType>({kFloat32, kInt64, DType::kFloat16, DType::kBool})
                           : AnyNumberType(random_);
    const Shape shape = random_.AnyShape(3, round % 21 == 0 ? 30000 : 1000);
    const int64_t n = shape[1];
    const Shape updated = {shape[0], random_.Between(0, 6), shape[2]};
    Array indices =
        random_.OneIn(2) ? Array(kInt64, updated, {0, 1, 0}) : random_.AnyInput(kInt64, updated);
    ExactNumbers values(101);
    for (ExactNumber& index : values) index = n == 0 ? 0 : random_.Between(-n, n - 1);
    indices.Assign(values);
    if (random_.OneIn(10))
      indices = Sprinkle(random_, indices, {ExactNumber(n), ExactNumber(-n - 1)});
    const bool rounds = IsFloatingPoint(type) && op != ScatterOp::kReplace;
    ExpectReference(ScatterSpec{op, type},
                    {random_.AnyInput(type, shape), indices,
                     SometimesNotFinite(random_, random_.AnyInput(type, updated))},
                    random_.AnyOutput(type, shape), rounds ? ToleranceOfSum(6) : Tolerance{});
  }
}

TEST_P(ComputeKernelsContract, AFailureStopsItsStreamAndThoseThatWaitUntilItIsReported) {
  const auto failure = StatusIs(absl::StatusCode::kOutOfRange, ::testing::HasSubstr("index 5"));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto gather,
                              device_.compute_kernels->Prepare(GatherSpec{kInt64}, {}));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto other, context().CreateStream());
  LARDER_ASSERT_OK_AND_ASSIGN(const auto before, context().CreateEvent());
  LARDER_ASSERT_OK_AND_ASSIGN(const auto after, context().CreateEvent());
  int64_t* cells = Upload(std::vector<int64_t>{0, 5, 6, -1, -1});
  const auto cell = [&](int i) { return TensorView::Contiguous(kInt64, {1}, cells + i); };
  const RowList first_cell = {reinterpret_cast<uintptr_t>(cells), 8, cells, 1};

  stream().Record(*before);
  gather->Launch(stream(), {cell(0), cell(1)}, cell(3));
  gather->Launch(stream(), {cell(0), cell(2)}, cell(3));
  stream().Record(*after);
  other->Wait(*after);
  for (Stream* failed : {&stream(), other.get()}) {
    gather->Launch(*failed, {cell(0), cell(0)}, cell(4));
    failed->Copy(CopyKind::kDeviceToDevice, cells + 4, cells, 8);
    device_.row_kernels->SwapOut(*failed, first_cell, reinterpret_cast<std::byte*>(cells + 4), 8);
    device_.row_kernels->Pool(*failed, {{.rows = first_cell,
                                         .width = 2,
                                         .bag_count = 1,
                                         .output = reinterpret_cast<float*>(cells + 4)}});
    EXPECT_THAT(failed->Synchronize(), failure);
    LARDER_EXPECT_OK(failed->Synchronize());
  }
  LARDER_EXPECT_OK(before->Synchronize());
  EXPECT_THAT(after->Synchronize(), failure);
  EXPECT_EQ(Download(cells + 4, 1)[0], -1);

  gather->Launch(stream(), {cell(2), cell(0)}, cell(4));
  stream().Record(*after);
  LARDER_EXPECT_OK(after->Synchronize());
  EXPECT_EQ(Download(cells + 4, 1)[0], 6);
}

// The strides change as well, and more often than a kernel may keep state for.
TEST_P(ComputeKernelsContract, GivesTheSameBitsWhateverElseIsRunning) {
  constexpr int64_t kRows = 70;
  constexpr int64_t kDepth = 400;
  constexpr int64_t kWidth = 576;
  constexpr int64_t kStrides = 30;
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto dense,
      device_.compute_kernels->Prepare(
          DenseSpec{}, {UploadArray(Filled(random_, {kDepth, kWidth}, {kWidth, 1}))}));
  const TensorView room = UploadArray(Filled(random_, {kRows * (kDepth + kStrides)}, {1}));
  const auto run = [&](int64_t gap) {
    LARDER_EXPECT_OK(context().MakeCurrent());
    std::vector<float> results(kRows * kWidth);
    const Buffer output = context().Allocate(results.size() * sizeof(float)).value();
    const std::unique_ptr<Stream> own = context().CreateStream().value();
    dense->Launch(*own, {{room.data, kFloat32, 2, {kRows, kDepth}, {kDepth + gap, 1}}},
                  TensorView::Contiguous(kFloat32, {kRows, kWidth}, output.data()));
    own->Copy(CopyKind::kDeviceToHost, results.data(), output.data(), output.size());
    LARDER_EXPECT_OK(own->Synchronize());
    return results;
  };
  const std::vector<float> alone = run(0);
  const std::jthread busy([&] {
    for (int64_t gap = 1; gap < kStrides; ++gap) EXPECT_FALSE(run(gap) == alone);
  });
  pool_.ParallelFor(6, [&](int64_t) { EXPECT_TRUE(run(0) == alone); });
}

}  // namespace
}  // namespace larder
