// Prefetches, and the batches that take their rows.

#include <atomic>
#include <cstdint>
#include <latch>
#include <memory>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/row_cache.h"
#include "ps/testing/hooked_store.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

// A table behind a cache of 100 rows. The store's first read can be held up, and made to fail.
class PrefetchTest : public ::testing::TestWithParam<const char*> {
 protected:
  void HoldFirstRead(const absl::Status& result) {
    store_->before_read = [this, result](absl::Span<const RowRef>) {
      if (held_.exchange(true)) return absl::OkStatus();
      began_.count_down();
      may_end_.wait();
      return result;
    };
  }
  void Prefetch(int64_t begin, int64_t end) {
    rig_.cache->Prefetch({{table_.get(), IdRange(begin, end)}});
  }
  void ExpectRows(int64_t begin, int64_t end) {
    EXPECT_THAT(rig_.Gather(*table_, IdRange(begin, end)),
                IsOkAndHolds(PatternRows(IdRange(begin, end), 4)));
  }
  int64_t reads() {
    rig_.cache->WaitUntilIdle();
    return table_->stats().store_reads;
  }

  std::atomic<bool> held_ = false;
  std::latch began_{1};
  std::latch may_end_{1};
  const Rig rig_{GetParam(), "3200"};
  const std::shared_ptr<HookedStore> store_ = std::make_shared<HookedStore>(PatternStore(5000, 4));
  const std::unique_ptr<Table> table_ = rig_.Add(store_);
};

INSTANTIATE_TEST_SUITE_P(Devices, PrefetchTest, ::testing::Values("cpu", "sim"),
                         [](const auto& info) { return info.param; });

TEST_P(PrefetchTest, KeepsRowsBesideTheCacheUntilTheyAreUsedAndCountsThemAsMisses) {
  for (int pass = 0; pass < 2; ++pass) ExpectRows(0, 100);
  for (int64_t first = 1000; first < 1400; first += 100) Prefetch(first, first + 100);
  Prefetch(0, 100);
  rig_.cache->Prefetch({{table_.get(), {-1, 5000}}});
  EXPECT_EQ(reads(), 500);
  ExpectRows(1000, 1400);
  ExpectRows(0, 100);
  EXPECT_EQ(reads(), 500);
  EXPECT_EQ(table_->stats().device_hits, 200);
}

TEST_P(PrefetchTest, ReadsNoRowTwiceWhenTheBatchOvertakesIt) {
  HoldFirstRead(absl::OkStatus());
  Prefetch(0, 200);
  began_.wait();
  Prefetch(200, 400);
  ExpectRows(200, 400);
  const std::jthread release([&] { may_end_.count_down(); });
  ExpectRows(0, 200);
  EXPECT_EQ(reads(), 400);
}

TEST_P(PrefetchTest, LeavesTheBatchToReadWhatItFailedToFetch) {
  HoldFirstRead(absl::UnavailableError("injected"));
  Prefetch(0, 20);
  began_.wait();
  const std::jthread release([&] { may_end_.count_down(); });
  ExpectRows(0, 20);
  EXPECT_EQ(table_->stats().store_errors, 1);
}

TEST_P(PrefetchTest, DropsRowsWhoseBatchNeverComes) {
  ExpectRows(0, 100);
  Prefetch(1000, 1020);
  EXPECT_EQ(reads(), 120);
  for (int batch = 0; batch < 5; ++batch) ExpectRows(0, 100);
  ExpectRows(1000, 1020);
  EXPECT_EQ(reads(), 140);
}

}  // namespace
}  // namespace larder::ps
