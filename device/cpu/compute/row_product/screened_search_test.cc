// The scan, which the contract suite compares with the reference, is the model for the search.

#include "device/cpu/compute/row_product/screened_search.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/cpu/compute/row_product/matrix_scan.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#define LARDER_USES_INTEGER_PRODUCTS
#include "device/cpu/simd_targets.h"
#include "hwy/targets.h"

namespace larder {
namespace {

using Bound = QuantizedQuery::Bound;
using Keep = RowProductSpec::Keep;
using Values = std::vector<float>;

class ScreeningTest : public testing::TestWithParam<int64_t> {
 protected:
  // A better target has a lower bit, and the worse ones serve the files that lack this one.
  void SetUp() override { hwy::SetSupportedTargetsForTest(-GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  // Sums of products of these are exact in float32, so the order of the scores is certain.
  Values WholeNumbers(int64_t count, int64_t low = -200, int64_t high = 200) {
    Values values(count);
    for (float& value : values) value = static_cast<float>(Between(low, high));
    return values;
  }

  // The query's product with each row must lie between its bounds. Returns the distance between
  // those of the first row.
  double ExpectBounded(const Values& query, const Values& rows) {
    const int64_t depth = std::ssize(query);
    const int64_t count = std::ssize(rows) / depth;
    const QuantizedMatrix matrix =
        QuantizedMatrix::Create({rows.data(), depth}, count, depth, pool_).value();
    Values bounds(2 * QuantizedMatrix::kBlockRows);
    matrix.BoundProducts(0,
                         {matrix.Quantize(query.data(), Bound::kLower),
                          matrix.Quantize(query.data(), Bound::kUpper)},
                         bounds.data());
    for (int64_t row = 0; row < count; ++row) {
      const float product =
          std::inner_product(query.begin(), query.end(), &rows[row * depth], 0.0F);
      EXPECT_LE(bounds[row], product);
      EXPECT_GE(bounds[QuantizedMatrix::kBlockRows + row], product);
    }
    return bounds[QuantizedMatrix::kBlockRows] - bounds.front();
  }

  static constexpr int64_t kRows = 16501;
  static constexpr int64_t kDepth = 17;

  struct Problem {
    RowProductSpec spec = {.keep = Keep::kLargest};
    int64_t queries = 1;
    int64_t k = 5;
    Values x;
    Values matrix;
    // Each has one element, or one for each query, for each row, or for each score.
    std::vector<Values> operands;

    std::vector<TensorView> Inputs() {
      std::vector<TensorView> views = {
          TensorView::Contiguous(DType::kFloat32, {queries, kDepth}, x.data()),
          TensorView::Contiguous(DType::kFloat32, {kRows, kDepth}, matrix.data())};
      for (Values& operand : operands) {
        TensorView& view = views.emplace_back(
            TensorView::Contiguous(DType::kFloat32, {queries, kRows}, operand.data()));
        const int64_t columns = std::ssize(operand) >= kRows ? kRows : 1;
        view.strides = {std::ssize(operand) > columns ? columns : 0, columns > 1 ? 1 : 0};
      }
      return views;
    }
  };

  Problem AnyProblem(int64_t queries) {
    return {.queries = queries,
            .x = WholeNumbers(queries * kDepth),
            .matrix = WholeNumbers(kRows * kDepth)};
  }

  // Returns whether screening gave the answer, in which case it must be the scan's.
  bool Screens(Problem problem) {
    const std::vector<TensorView> inputs = problem.Inputs();
    Values best(problem.queries * 3 * problem.k);
    const TensorView output =
        TensorView::Contiguous(DType::kFloat32, {problem.queries, 3, problem.k}, best.data());
    const RowProductOperands operands(problem.spec, inputs, output);
    if (!SuitsScreening(operands)) return false;
    const QuantizedMatrix quantized =
        QuantizedMatrix::Create(operands.matrix(), kRows, kDepth, pool_).value();
    if (!SearchScreened(operands, quantized, pool_).value()) return false;
    const Values screened = best;
    LARDER_EXPECT_OK(ScanMatrix(operands, pool_, /*threads=*/1));
    EXPECT_THAT(screened, testing::Pointwise(testing::NanSensitiveFloatNear(0), best));
    return true;
  }

  std::mt19937_64 random_{20240229};
  ThreadPool pool_{2};
};

INSTANTIATE_TEST_SUITE_P(EachTarget, ScreeningTest,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& info) { return std::string(hwy::TargetName(info.param)); });

TEST_P(ScreeningTest, BoundsProductsOfAnyMagnitude) {
  for (int round = 0; round < 300; ++round) {
    const int64_t depth = round % 50 == 0 ? QuantizedMatrix::kMaxDepth : Between(1, 100);
    const auto any_values = [&](int64_t count, float mean) {
      const int exponent = static_cast<int>(round % 3 == 0 ? Between(-150, 16) : Between(-3, 3));
      Values values(count);
      for (float& value : values)
        value = std::ldexp(std::normal_distribution(mean)(random_), exponent);
      return values;
    };
    const Values query = any_values(depth, 0);
    ExpectBounded(query, any_values(depth * (1 + round % 5), round % 2 == 0 ? 0 : 1e6));
  }
}

// One element sets the step to 1, and all the others then round the same way by almost half of it.
TEST_P(ScreeningTest, BoundsProductsWhoseErrorsAllAddUp) {
  // The further rows give all the columns a mean of zero and the same spread.
  const auto among_others = [](Values rows) {
    for (int i = 0; i < 64; ++i) rows.push_back(-rows[i]);
    rows.insert(rows.end(), 64, 1400);
    rows.insert(rows.end(), 64, -1400);
    return rows;
  };
  for (const float sign : {1.0F, -1.0F}) {
    for (const float largest : {64.0F, 127.0F}) {
      Values rounded(64, 0.499F);
      rounded.front() = largest;
      Values even(64, sign * 127);
      even.front() = 0;
      const double whole_error = 63 * 0.499 * 127;
      EXPECT_LT(ExpectBounded(even, among_others(rounded)), 2.1 * whole_error);
      EXPECT_LT(ExpectBounded(rounded, among_others(even)), 2.1 * whole_error);
    }
  }
}

TEST_P(ScreeningTest, FindsWhatTheScanFinds) {
  for (int round = 0; round < 16; ++round) {
    SCOPED_TRACE(round);
    Problem problem = AnyProblem(round == 0 ? 67 : Between(1, 9));
    problem.k = Between(1, 20);
    problem.spec.keep = round % 3 == 0 ? Keep::kSmallest : Keep::kLargest;
    for (int64_t count = round % 4; count > 0; --count) {
      const MapOp op =
          std::vector{MapOp::kAdd, MapOp::kSub, MapOp::kMul, MapOp::kDiv}[Between(0, 3)];
      const std::vector<int64_t> sizes = {1, problem.queries, kRows, problem.queries * kRows};
      problem.spec.adjustments.push_back(op);
      if (op == MapOp::kAdd || op == MapOp::kSub) {
        problem.operands.push_back(WholeNumbers(sizes[Between(0, 3)], -50000, 50000));
      } else {
        const int64_t least = Between(0, 1) == 0 ? -7 : 5;
        problem.operands.push_back(WholeNumbers(sizes[Between(0, 2)], least, least + 2));
      }
    }
    EXPECT_TRUE(Screens(problem));
  }
}

TEST_P(ScreeningTest, SeesPastALargeMeanAndADominantColumn) {
  Problem problem = AnyProblem(9);
  problem.x = WholeNumbers(9 * kDepth, -20, 20);
  for (int64_t row = 0; row < kRows; ++row)
    problem.matrix[row * kDepth] *= static_cast<float>(Between(0, 10) * Between(0, 10));
  for (float& value : problem.matrix) value += 20000;
  EXPECT_TRUE(Screens(problem));
}

TEST_P(ScreeningTest, BreaksTiesByPosition) {
  Problem problem = AnyProblem(1);
  for (const int64_t row : {16500, 16384, 3000, 300, 256, 255, 17, 16, 1})
    std::ranges::copy(problem.x, problem.matrix.begin() + row * kDepth);
  EXPECT_TRUE(Screens(problem));
}

// More groups could hold the best rows than the search scores at first.
TEST_P(ScreeningTest, TellsApartRowsThatHaveEqualBounds) {
  Problem problem = AnyProblem(1);
  for (int64_t i = 0; i < 60; ++i) {
    float* const row = &problem.matrix[i * 257 * kDepth];
    std::ranges::transform(problem.x, row, [](float x) { return 4 * x; });
    row[0] += std::copysign(static_cast<float>(i) / 64, problem.x[0]);
  }
  EXPECT_TRUE(Screens(problem));
}

TEST_P(ScreeningTest, ScoresTheRowsThatItCannotBound) {
  for (const Keep keep : {Keep::kLargest, Keep::kSmallest}) {
    Problem problem = AnyProblem(3);
    problem.spec.keep = keep;
    for (const float value : {NAN, INFINITY, -INFINITY, 0x1p100F, -0x1p100F})
      problem.matrix[Between(0, kRows * kDepth - 1)] = value;
    EXPECT_TRUE(Screens(problem));
  }
}

TEST_P(ScreeningTest, SkipsMaskedRows) {
  Problem problem = AnyProblem(2);
  problem.spec.adjustments = {MapOp::kAdd};
  problem.operands = {WholeNumbers(2 * kRows, 0, 1)};
  std::ranges::replace(problem.operands[0], 1.0F, -INFINITY);
  EXPECT_TRUE(Screens(problem));
}

TEST_P(ScreeningTest, LeavesToTheScanWhatBoundsCannotDecide) {
  for (const float value : {0.0F, NAN}) {
    Problem problem = AnyProblem(2);
    std::fill_n(problem.x.begin() + kDepth, kDepth, value);
    EXPECT_FALSE(Screens(problem));
  }
  for (const float factor : {0.0F, -1.0F, INFINITY}) {
    Problem problem = AnyProblem(1);
    problem.spec.adjustments = {MapOp::kMul};
    problem.operands = {Values(kRows, 1)};
    problem.operands[0].back() = factor;
    EXPECT_FALSE(Screens(problem));
  }
}

}  // namespace
}  // namespace larder
