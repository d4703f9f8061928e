#include "base/thread_pool.h"

#include <latch>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::Each;

TEST(ThreadPool, RangesCoverEachIndexOnce) {
  for (const int size : {1, 2, 5}) {
    ThreadPool pool(size);
    for (const int count : {0, 1, 7, 1000}) {
      std::vector<int> visits(count);
      pool.ParallelForRanges(count, 3, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) ++visits[i];
      });
      EXPECT_THAT(visits, Each(1));
    }
  }
}

TEST(ThreadPool, UsesAllItsThreads) {
  ThreadPool pool(3);
  std::latch all_inside(3);
  std::vector<std::thread::id> threads(3);
  pool.ParallelFor(3, [&](int64_t i) {
    threads[i] = std::this_thread::get_id();
    all_inside.arrive_and_wait();
  });
  EXPECT_EQ(threads[0], std::this_thread::get_id());
  EXPECT_NE(threads[1], threads[2]);
}

TEST(ThreadPool, ServesNestedAndConcurrentLoops) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      std::vector<int> visits(25);
      for (int round = 0; round < 200; ++round) {
        pool.ParallelFor(
            5, [&](int64_t i) { pool.ParallelFor(5, [&](int64_t j) { ++visits[i * 5 + j]; }); });
      }
      EXPECT_THAT(visits, Each(200));
    });
  }
}

}  // namespace
}  // namespace larder
