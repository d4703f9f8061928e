#include "ps/internal/resident/copy_pacer.h"

#include <chrono>

#include "gtest/gtest.h"

namespace larder::ps {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

constexpr int kCores = 4;
constexpr CopyPacer::Duration kAllCoresBusy = kCores * CopyPacer::kPause;

// The rest of the copy will take 200 ms.
CopyPacer AfterOneSlowBlock() {
  CopyPacer pacer(101, kCores);
  pacer.CountBlock(2ms);
  return pacer;
}

TEST(CopyPacer, DoesNotDelayACheapCopyUntilItsBlocksGetSlow) {
  CopyPacer pacer(100, kCores);
  EXPECT_FALSE(pacer.ShouldPause(0ms));
  pacer.CountBlock(100us);
  EXPECT_FALSE(pacer.ShouldPause(0ms));
  pacer.CountBlock(4ms);
  EXPECT_TRUE(pacer.ShouldPause(0ms));
}

TEST(CopyPacer, WaitsUntilMissesHaveCostAsMuchAsTheCopy) {
  CopyPacer pacer = AfterOneSlowBlock();
  pacer.CountPause(kAllCoresBusy);
  EXPECT_TRUE(pacer.ShouldPause(20ms));
  EXPECT_FALSE(pacer.ShouldPause(200ms));
}

TEST(CopyPacer, GoesOnWhenACoreIsFree) {
  CopyPacer pacer = AfterOneSlowBlock();
  pacer.CountPause(kAllCoresBusy - CopyPacer::kPause);
  EXPECT_FALSE(pacer.ShouldPause(0ms));
}

TEST(CopyPacer, GoesOnInTheEndInABusyProcessThatNeverMisses) {
  CopyPacer pacer = AfterOneSlowBlock();
  int pauses = 0;
  for (; pacer.ShouldPause(0ms) && pauses < 10'000; ++pauses) pacer.CountPause(kAllCoresBusy);
  EXPECT_GT(pauses, 10);
  EXPECT_LT(pauses, 10'000);
}

}  // namespace
}  // namespace larder::ps
