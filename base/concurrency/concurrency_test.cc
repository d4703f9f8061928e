#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "base/concurrency/epochs.h"
#include "base/concurrency/idle_pool.h"
#include "base/concurrency/reader_writer_lock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

TEST(EpochsTest, AnEpochEndsWithItsEarlierReadersWhateverLaterReadersDo) {
  Epochs epochs;
  EXPECT_TRUE(epochs.HasEnded(epochs.now()));
  Epochs::Guard first = epochs.Enter();
  Epochs::Guard second = epochs.Enter();
  const uint64_t unlinked = epochs.now();
  const Epochs::Guard later = epochs.Enter();
  second.reset();
  EXPECT_FALSE(epochs.HasEnded(unlinked));
  std::thread([&] { first.reset(); }).join();
  EXPECT_TRUE(epochs.HasEnded(unlinked));
  EXPECT_FALSE(epochs.HasEnded(epochs.now()));
}

TEST(ReaderWriterLockTest, AReaderIsRefusedTheExclusiveLockUntilAnyThreadReleasesItsHold) {
  ReaderWriterLock lock;
  ReaderWriterLock::Guard reading = lock.LockShared();
  EXPECT_FALSE(lock.LockExclusive());
  std::thread([&] { reading = {}; }).join();
  EXPECT_TRUE(lock.LockExclusive());
}

TEST(ReaderWriterLockTest, AWriterWaitsForAReaderThatMayLockAgain) {
  ReaderWriterLock lock;
  bool written = false;
  ReaderWriterLock::Guard reading = lock.LockShared();
  std::thread writer([&] {
    const ReaderWriterLock::Guard writing = lock.LockExclusive();
    written = true;
  });
  for (int i = 0; i < 1000; ++i) {
    const ReaderWriterLock::Guard again = lock.LockShared();
    EXPECT_FALSE(written);
    std::this_thread::yield();
  }
  reading = {};
  writer.join();
  EXPECT_TRUE(written);
}

TEST(ReaderWriterLockTest, BusyReadersNeitherStarveAWriterNorSeeHalfOfItsWork) {
  constexpr int kWrites = 200;
  ReaderWriterLock lock;
  std::pair<int, int> counts;
  std::vector<std::jthread> readers(3);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      for (int seen = 0; seen < kWrites;) {
        const ReaderWriterLock::Guard reading = lock.LockShared();
        std::this_thread::yield();
        seen = counts.first;
        EXPECT_EQ(seen, counts.second);
      }
    });
  }
  for (int i = 0; i < kWrites; ++i) {
    const ReaderWriterLock::Guard writing = lock.LockExclusive();
    ++counts.first;
    std::this_thread::yield();
    ++counts.second;
  }
}

TEST(IdlePoolTest, GivesTheLatestObjectThatSuitsAndDropsTheOldest) {
  IdlePool<int> pool(/*capacity=*/3);
  for (const int value : {1, 2, 3, 4}) pool.GiveBack(std::make_unique<int>(value));
  EXPECT_EQ(*pool.TakeIf([](int value) { return value % 2 == 1; }), 3);
  EXPECT_EQ(pool.TakeIf([](int value) { return value % 2 == 1; }), nullptr);
  EXPECT_EQ(*pool.Take(), 4);
  EXPECT_EQ(*pool.Take(), 2);
  EXPECT_EQ(pool.Take(), nullptr);
}

}  // namespace
}  // namespace larder
