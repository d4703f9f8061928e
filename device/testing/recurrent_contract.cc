#include <cmath>
#include <cstdint>
#include <vector>

#include "device/testing/array.h"
#include "device/testing/contract.h"

namespace larder {
namespace {

constexpr Tolerance kRecurrentTolerance = {1e-5, 1e-5};

struct LayerSizes {
  int64_t rows = 0;
  int64_t steps = 0;
  int64_t k = 0;
  int64_t n = 0;
};

// Weights that keep the gates' sums small, so that rounding errors do not grow from step to step.
Array TameWeights(RandomOperands& random, int64_t k, int64_t columns) {
  Array weights = random.AnyOutput(DType::kFloat32, {k, columns});
  ExactNumbers values = random.SmallValues(DType::kFloat32, k * columns);
  for (ExactNumber& value : values) value = RoundTo(DType::kFloat32, value / std::sqrt(k));
  return weights.Assign(values);
}

std::vector<Array> LayerOperands(RandomOperands& random, const RecurrentSpec& spec,
                                 const LayerSizes& sizes) {
  const auto [rows, steps, k, n] = sizes;
  std::vector<Array> operands = {
      random.AnyInput(DType::kFloat32, {rows, steps, k}),
      random.AnyInput(DType::kFloat32, {rows, StateCountOf(spec.cell), n})};
  if (spec.has_lengths) {
    ExactNumbers lengths(rows);
    for (ExactNumber& length : lengths) length = random.Between(0, steps);
    operands.push_back(random.AnyOutput(DType::kInt64, {rows}).Assign(lengths));
  }
  const int64_t columns = GateCountOf(spec.cell) * n;
  operands.push_back(TameWeights(random, k, columns));
  operands.push_back(TameWeights(random, n, columns));
  operands.push_back(random.AnyInput(DType::kFloat32, {random.OneIn(3) ? 0 : 2, columns}));
  return operands;
}

Array LayerOutput(RandomOperands& random, const RecurrentSpec& spec, const LayerSizes& sizes) {
  return random.AnyOutput(
      DType::kFloat32,
      {sizes.rows, spec.every_step ? sizes.steps : StateCountOf(spec.cell), sizes.n});
}

TEST_P(ComputeKernelsContract, RunsRandomRecurrentLayers) {
  if (!device_.compute_kernels->Supports(RecurrentSpec{})) return;
  // The last sizes need several blocks of rows, and several products with the inputs of one row.
  const std::vector<LayerSizes> all_sizes = {{0, 3, 2, 2},   {2, 0, 3, 4},   {3, 2, 0, 5},
                                             {1, 7, 5, 1},   {5, 4, 9, 17},  {2, 3, 20, 70},
                                             {40, 5, 3, 16}, {301, 2, 2, 3}, {1, 110, 4, 6}};
  for (const LayerSizes& sizes : all_sizes) {
    for (int round = 0; round < 10; ++round) {
      const RecurrentSpec spec = {static_cast<RecurrentCell>(round % 5), random_.OneIn(2),
                                  random_.OneIn(2), random_.OneIn(2)};
      ExpectReference(spec, LayerOperands(random_, spec, sizes), LayerOutput(random_, spec, sizes),
                      kRecurrentTolerance);
    }
  }
}

// The CPU multiplies each input that repeats only once, if the weights are as large as these. The
// inputs differ only in their first or their last element.
TEST_P(ComputeKernelsContract, RunsRecurrentLayersOverInputsThatRepeat) {
  if (!device_.compute_kernels->Supports(RecurrentSpec{})) return;
  for (const int64_t distinct : {1, 30, 100000, 0}) {
    // Inputs that come in pairs repeat in greater numbers than the CPU has room for.
    const bool in_pairs = distinct == 0;
    const LayerSizes sizes = {in_pairs ? 1 : 8, in_pairs ? 1400 : 35, 43, 48};
    const RecurrentSpec spec = {RecurrentCell::kLstm, random_.OneIn(2), sizes.rows > 1, true};
    std::vector<Array> operands = LayerOperands(random_, spec, sizes);
    ExactNumbers x(sizes.rows * sizes.steps * sizes.k, 0.25);
    for (int64_t start = 0; start < std::ssize(x); start += sizes.k) {
      const int64_t item = in_pairs ? start / sizes.k / 2 : random_.Between(1, distinct);
      x[start + item % 2 * (sizes.k - 1)] = RoundTo(DType::kFloat32, std::sin(item));
    }
    operands[0] = Array::Contiguous(DType::kFloat32, operands[0].shape()).Assign(x);
    ExpectReference(spec, operands, LayerOutput(random_, spec, sizes), kRecurrentTolerance);
  }
}

TEST_P(ComputeKernelsContract, SaturatesRecurrentGatesAndChecksLengths) {
  if (!device_.compute_kernels->Supports(RecurrentSpec{})) return;
  constexpr LayerSizes kSizes = {4, 2, 1, 19};
  for (const RecurrentCell cell : {RecurrentCell::kTanh, RecurrentCell::kGru,
                                   RecurrentCell::kGruResetFirst, RecurrentCell::kLstm}) {
    const RecurrentSpec spec = {.cell = cell, .has_lengths = true, .every_step = true};
    std::vector<Array> operands = LayerOperands(random_, spec, kSizes);
    operands[0] = Array::Contiguous(DType::kFloat32, {4, 2, 1})
                      .Assign({NAN, 1, kInfinity, 0.5, -kInfinity, 20, 0x1p100, -0x1p100});
    for (const ExactNumber length : {2, 3, -1}) {
      operands[2].Assign({2, 2, 2, length});
      ExpectReference(spec, operands, LayerOutput(random_, spec, kSizes), kRecurrentTolerance);
    }
  }
}

}  // namespace
}  // namespace larder
