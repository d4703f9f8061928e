#include "base/thread_pool.h"

#include <latch>
#include <thread>
#include <vector>

#include "base/borrowed_threads.h"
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

TEST(ThreadPool, UsesBorrowedThreadsWhileItHasThem) {
  static thread_local bool is_borrowed = false;
  ThreadPool pool(2);
  std::vector<int> borrowed(20);
  const auto loop = [&] { pool.ParallelFor(20, [&](int64_t i) { borrowed[i] += is_borrowed; }); };
  {
    const BorrowedThreads threads([](absl::FunctionRef<void()> work) {
      const auto join_in = [&] {
        is_borrowed = true;
        work();
      };
      const std::jthread first(join_in);
      const std::jthread second(join_in);
    });
    loop();
  }
  loop();
  EXPECT_THAT(borrowed, Each(1));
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
