#include "base/concurrency/pacer.h"

#include <chrono>

#include "gtest/gtest.h"

namespace larder {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

constexpr int kCores = 4;
constexpr Pacer::Duration kAllCoresBusy = kCores * Pacer::kPause;

// The rest of the work will take 200 ms.
Pacer AfterOneSlowBlock() {
  Pacer pacer(101, kCores);
  pacer.CountBlock(2ms);
  return pacer;
}

TEST(Pacer, DoesNotDelayCheapWorkUntilItsBlocksGetSlow) {
  Pacer pacer(100, kCores);
  EXPECT_FALSE(pacer.ShouldPause(0ms));
  pacer.CountBlock(100us);
  EXPECT_FALSE(pacer.ShouldPause(0ms));
  pacer.CountBlock(4ms);
  EXPECT_TRUE(pacer.ShouldPause(0ms));
}

TEST(Pacer, WaitsUntilTheJobHasLostAsMuchAsTheWorkTakes) {
  Pacer pacer = AfterOneSlowBlock();
  pacer.CountPause(kAllCoresBusy);
  EXPECT_TRUE(pacer.ShouldPause(20ms));
  EXPECT_FALSE(pacer.ShouldPause(201ms));
}

TEST(Pacer, GoesOnWhenACoreIsFree) {
  Pacer pacer = AfterOneSlowBlock();
  pacer.CountPause(kAllCoresBusy - Pacer::kPause);
  EXPECT_FALSE(pacer.ShouldPause(0ms));
}

TEST(Pacer, GoesOnInTheEndInABusyProcessThatLosesNothing) {
  Pacer pacer = AfterOneSlowBlock();
  int pauses = 0;
  for (; pacer.ShouldPause(0ms) && pauses < 10'000; ++pauses) pacer.CountPause(kAllCoresBusy);
  EXPECT_GT(pauses, 10);
  EXPECT_LT(pauses, 10'000);
}

}  // namespace
}  // namespace larder
