#include "flow/program/tile_sizes.h"

#include <limits>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::program {
namespace {

using ::testing::ElementsAre;

// A step of a sequence model, whose single row fills half of a core's cache.
constexpr StepLoad kLongRows = {1, 16 << 10, 400 << 10, 300 << 10, 200 << 10};
// A large dense layer.
constexpr StepLoad kLargeWeights = {1, 8 << 20, 16 << 10, 16 << 10, 8 << 10};
constexpr StepLoad kSmallStep = {1, 1 << 10, 256, 256, 128};

TEST(TileSizes, CutsBetweenLongRowsAndLargeWeightsIfItMay) {
  std::vector<StepLoad> steps = {kLongRows, kLongRows, kLargeWeights, kLargeWeights, kSmallStep};
  steps[4].handed_in = 4 << 10;
  EXPECT_THAT(ChooseSegments(steps), ElementsAre(0, 2, 5));
  steps[2].handed_in = std::numeric_limits<double>::infinity();
  EXPECT_THAT(ChooseSegments(steps), testing::Not(testing::Contains(2)));
}

TEST(TileSizes, KeepsLikeStepsTogether) {
  EXPECT_THAT(ChooseSegments({}), ElementsAre(0, 0));
  EXPECT_THAT(ChooseSegments(std::vector(2000, kLongRows)), ElementsAre(0, 2000));
  EXPECT_THAT(ChooseSegments(std::vector(5, kLargeWeights)), ElementsAre(0, 5));
}

TEST(TileSizes, GivesLongRowsSmallTilesAndLargeWeightsTallOnes) {
  EXPECT_EQ(ChooseTileRows(kLongRows, 1000, 1), 1);
  EXPECT_EQ(ChooseTileRows(kLongRows, 2, 2), 1);
  EXPECT_GE(ChooseTileRows(kLargeWeights, 4096, 2), 128);
  EXPECT_EQ(ChooseBandRows({kLongRows, kLargeWeights}, 4096, 2),
            ChooseTileRows(kLargeWeights, 4096, 2));
}

TEST(TileSizes, LeavesFewRowsWholeSoThatThreadsShareOutTheWeights) {
  EXPECT_EQ(ChooseTileRows(kLargeWeights, 64, 2), 64);
  EXPECT_EQ(ChooseTileRows(kSmallStep, 16, 2), 16);
  EXPECT_EQ(ChooseBandRows({kLongRows, kLargeWeights}, 8, 2), 8);
}

}  // namespace
}  // namespace larder::program
