#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "device/testing/array.h"
#include "device/testing/contract.h"

namespace larder {
namespace {

using enum DType;

constexpr Tolerance kAttentionTolerance = {2e-6, 1e-5};

// Picks the steps of the scores, and the operands that they read.
AttentionSpec AnyScores(RandomOperands& generator, const Shape& square,
                        std::vector<Array>& operands) {
  std::vector<MapStep> steps(generator.Between(0, 3));
  AttentionSpec spec = {.zero_nan_weights = generator.OneIn(2)};
  const auto add_input = [&](DType type, const ExactNumbers& values) {
    operands.push_back(generator.OneIn(4) ? Array(type, square, Shape(square.size()))
                                          : generator.AnyInput(type, square));
    operands.back().Assign(values);
    spec.scores.input_types.push_back(type);
    return static_cast<int>(spec.scores.input_types.size()) - 1;
  };
  for (MapStep& step : steps) {
    step.op = generator.Pick<MapOp>(
        {MapOp::kAdd, MapOp::kSub, MapOp::kMul, MapOp::kDiv, MapOp::kSelect, MapOp::kSelect});
    if (step.op == MapOp::kSelect) {
      step.operands[0] = add_input(kBool, generator.SmallValues(kBool, 37));
      step.operands[generator.Between(1, 2)] =
          add_input(kFloat32, {generator.Pick<ExactNumber>({-kInfinity, -1e9, 0.5})});
    } else {
      const bool commutes = step.op == MapOp::kAdd || step.op == MapOp::kMul;
      step.operands[commutes ? generator.Between(0, 1) : 1] =
          add_input(kFloat32, {0.75, 1.25, 1, 0.5, 1.5});
    }
  }
  // The one operand that each step has left at zero is to read the step before.
  for (size_t i = 1; i < steps.size(); ++i) {
    *std::ranges::find(steps[i].operands, 0) =
        static_cast<int>(spec.scores.input_types.size() + i) - 1;
  }
  spec.scores.steps = steps;
  return spec;
}

TEST_P(ComputeKernelsContract, AttendsWithRandomScoresAndLayouts) {
  if (!device_.compute_kernels->Supports(AttentionSpec{})) GTEST_SKIP();
  for (int round = 0; round < 100; ++round) {
    SCOPED_TRACE(absl::StrCat("round ", round));
    const Shape leading =
        round % 10 == 0 ? Shape{9, 2} : random_.AnyShape(random_.Between(0, 2), 4);
    const auto stack = [&](int64_t rows, int64_t columns) {
      Shape shape = leading;
      shape.insert(shape.end(), {rows, columns});
      return shape;
    };
    const int64_t m = random_.Pick<int64_t>({1, 3, 8, 17, 37});
    const int64_t n = random_.Pick<int64_t>({0, 1, 3, 10, 10, 23, 23, m < 9 ? 140 : 5});
    const int64_t depth = random_.Pick<int64_t>({0, 1, 4, 8, 19});
    const int64_t width = random_.Pick<int64_t>({1, 4, 15, 16});
    std::vector<Array> operands = {random_.AnyInput(kFloat32, stack(m, depth)),
                                   random_.AnyInput(kFloat32, stack(n, depth)),
                                   random_.AnyInput(kFloat32, stack(n, width))};
    const AttentionSpec spec = AnyScores(random_, stack(m, n), operands);
    ExpectReference(spec, operands, random_.AnyOutput(kFloat32, stack(m, width)), {1e-5, 1e-5});
  }
}

// A kernel may skip masked keys only where that changes nothing.
TEST_P(ComputeKernelsContract, AttendsToMaskedKeysWhereTheyCount) {
  if (!device_.compute_kernels->Supports(AttentionSpec{})) GTEST_SKIP();
  constexpr int64_t kDepth = 2;
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(absl::StrCat("round ", round));
    const int64_t n = round % 20 == 0 ? 530 : 45;
    const int64_t m = 40;
    const Shape square = {2, m, n};
    std::vector<Array> operands;
    for (const int64_t rows : {m, n, n}) {
      operands.push_back(Array::Contiguous(kFloat32, {2, rows, kDepth})
                             .Assign(random_.SmallValues(kFloat32, 2 * rows * kDepth)));
    }
    // One odd query, key or value of the second head.
    const int64_t odd = random_.Between(0, 3);
    if (odd < 3) {
      ExactNumbers values = operands[odd].values();
      values[values.size() - 1 - random_.Between(0, 8)] =
          random_.Pick<ExactNumber>({NAN, kInfinity, -kInfinity});
      operands[odd].Assign(values);
    }

    // A key is hidden if it is in its head's padding, or later than the query.
    ExactNumbers positions(n);
    std::iota(positions.begin(), positions.end(), 0);
    const auto padding = random_.Pick<ExactNumber>({0, 12, 1000});
    operands.push_back(Array(kInt64, square, {0, 0, 1}).Assign(positions));
    ExactNumbers last_keys;
    for (int64_t query = 0; query < m; ++query) {
      const int64_t last_key = query * n / m;
      last_keys.insert(last_keys.end(), n, static_cast<ExactNumber>(last_key));
    }
    operands.push_back(Array(kInt64, square, {0, 1, 0}).Assign(last_keys));
    ExactNumbers first_keys(2 * m * n, 3);
    std::fill_n(first_keys.begin(), m * n, padding);
    operands.push_back(Array(kInt64, square, {1, 0, 0}).Assign(first_keys));
    const bool adds = random_.OneIn(2);
    const auto low =
        random_.Pick<double>({-std::numeric_limits<double>::infinity(), -1e9, adds ? -1e30 : -1e4});
    MapSpec scores = {{kFloat32, kInt64, kInt64, kInt64},
                      {{.op = MapOp::kLess, .type = kBool, .operands = {2, 1}},
                       {.op = MapOp::kLess, .type = kBool, .operands = {1, 3}},
                       {.op = MapOp::kOr, .type = kBool, .operands = {4, 5}},
                       {.op = MapOp::kConstant, .real = low},
                       {.op = MapOp::kConstant},
                       {.op = MapOp::kSelect, .operands = {6, 7, adds ? 8 : 0}}}};
    if (adds) scores.steps.push_back({.op = MapOp::kAdd, .operands = {0, 9}});
    ExpectReference(AttentionSpec{scores, random_.OneIn(2)}, operands,
                    Array::Contiguous(kFloat32, {2, m, kDepth}), kAttentionTolerance);
  }
}

TEST_P(ComputeKernelsContract, ALargeProductOutweighsAFiniteMask) {
  const AttentionSpec spec = {{{kFloat32, kFloat32}, {{.op = MapOp::kAdd, .operands = {0, 1}}}}};
  if (!device_.compute_kernels->Supports(spec)) GTEST_SKIP();
  constexpr int64_t kKeys = 40;
  ExactNumbers keys(kKeys, 0.5);
  keys.back() = 20000;
  ExactNumbers mask(kKeys, -10000);
  mask.front() = 0;
  const Array column = Array::Contiguous(kFloat32, {kKeys, 1}).Assign(keys);
  ExpectReference(spec,
                  {Array::Contiguous(kFloat32, {2, 1}).Assign({0.25, 1}), column, column,
                   Array::Contiguous(kFloat32, {2, kKeys}).Assign(mask)},
                  Array::Contiguous(kFloat32, {2, 1}), kAttentionTolerance);
}

}  // namespace
}  // namespace larder
