#include "base/memory/memory_budget.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;

MemoryClaim Take(MemoryBudget& budget, int64_t bytes) {
  return budget.Await(bytes, absl::OkStatus).value();
}

TEST(MemoryBudget, KeepsItsLastSixteenthForSmallClaims) {
  MemoryBudget budget(1600);
  MemoryClaim large(budget);
  EXPECT_FALSE(large.TryResize(1501));
  EXPECT_TRUE(large.TryResize(1500));
  EXPECT_FALSE(MemoryClaim(budget).TryResize(13));
  EXPECT_TRUE(MemoryClaim(budget).TryResize(12));
  large.ForceResize(2000);
  EXPECT_FALSE(MemoryClaim(budget).TryResize(1));
  EXPECT_TRUE(large.TryResize(1900));
  large = {};
  EXPECT_EQ(budget.used(), 0);
}

TEST(MemoryBudget, GivesFreedBytesToTheOldestWaitersThatFit) {
  MemoryBudget budget(1600);
  MemoryClaim holder = Take(budget, 1500);
  std::vector<MemoryClaim> granted;
  std::vector<MemoryBudget::Ticket> tickets;
  for (const int64_t bytes : {1000, 300, 301, 302, 303}) {
    tickets.push_back(
        budget.Enqueue(bytes, [&](MemoryClaim claim) { granted.push_back(std::move(claim)); }));
  }
  EXPECT_TRUE(budget.Withdraw(tickets[2]));
  holder.ForceResize(800);
  const auto has = [](int64_t bytes) { return ::testing::Property(&MemoryClaim::bytes, bytes); };
  EXPECT_THAT(granted, ElementsAre(has(300), has(302)));
  EXPECT_FALSE(budget.Withdraw(tickets[1]));
  EXPECT_EQ(budget.waiting(), 2);
  EXPECT_TRUE(budget.Withdraw(tickets[0]) && budget.Withdraw(tickets[4]));
}

TEST(MemoryBudget, ALargeClaimGetsItsTurnAmongOverlappingSmallerOnes) {
  MemoryBudget budget(1600);
  MemoryClaim earlier = Take(budget, 500);
  MemoryClaim large;
  budget.Enqueue(1500, [&](MemoryClaim claim) { large = std::move(claim); });
  // Each claim begins before the last one ends, until the waiter's turn forbids that.
  for (MemoryClaim later(budget); later.TryResize(500); later = MemoryClaim(budget)) {
    earlier = std::move(later);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_TRUE(MemoryClaim(budget).TryResize(10));
  earlier = {};
  EXPECT_EQ(large.bytes(), 1500);
}

TEST(MemoryBudget, TakesBackIdleMemoryForAWaiter) {
  MemoryBudget budget(1600);
  MemoryClaim idle = Take(budget, 1000);
  const MemoryBudget::Ticket keeper = budget.AddKeeper([&](int64_t least_bytes) {
    if (idle.bytes() >= least_bytes) idle = {};
  });
  budget.ReleaseIdle(1001);
  EXPECT_EQ(budget.used(), 1000);
  EXPECT_EQ(Take(budget, 1200).bytes(), 1200);
  budget.RemoveKeeper(keeper);
}

TEST(MemoryBudget, StopsWaitingWhenTheCheckFails) {
  MemoryBudget budget(1600);
  const MemoryClaim holder = Take(budget, 1000);
  const auto gone = [] { return absl::CancelledError("gone"); };
  EXPECT_EQ(budget.Await(1000, gone).status(), gone());
  EXPECT_EQ(budget.waiting(), 0);
}

TEST(MemoryBudget, NeverLendsMoreThanItHas) {
  MemoryBudget budget(1600);
  std::atomic<int64_t> lent = 0;
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 500; ++i) {
        const MemoryClaim claim = Take(budget, 1 + static_cast<int64_t>(random() % 1500));
        EXPECT_LE(lent += claim.bytes(), 1600);
        std::this_thread::yield();
        lent -= claim.bytes();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace larder
