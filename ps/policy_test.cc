// Which rows the cache keeps, and how it divides its budget among tables.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/row_cache.h"
#include "ps/testing/hooked_store.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

using ::testing::UnorderedElementsAreArray;

// The budget for this many rows of four floats.
std::string BudgetOfRows(int64_t rows) { return std::to_string(rows * 32); }

// Looks up batches of ids that are uniform in [begin, end), checks the rows, and returns the share
// of the lookups that were read from the store.
double MissRatio(const Rig& rig, Table& table, int64_t begin, int64_t end, int batches,
                 size_t batch_size = 50) {
  std::mt19937_64 random(table.stats().lookups + begin);
  const int64_t reads = table.stats().store_reads;
  Workspace workspace;
  std::vector<int64_t> ids(batch_size);
  for (int batch = 0; batch < batches; ++batch) {
    for (int64_t& id : ids) id = begin + static_cast<int64_t>(random() % (end - begin));
    EXPECT_TRUE(rig.Gather({{&table, ids}}, workspace).value() ==
                PatternRows(ids, table.schema().width));
  }
  return static_cast<double>(table.stats().store_reads - reads) /
         static_cast<double>(batches * batch_size);
}

TEST(CachePolicy, KeepsHotRowsThroughAScan) {
  const Rig rig("cpu", BudgetOfRows(100));
  const auto table = rig.Add(PatternStore(20'000, 4));
  for (int pass = 0; pass < 2; ++pass) LARDER_ASSERT_OK(rig.Gather(*table, IdRange(0, 90)));
  for (int64_t id = 100; id < 1000; ++id) LARDER_ASSERT_OK(rig.Gather(*table, {id}));
  LARDER_ASSERT_OK(rig.Gather(*table, IdRange(1000, 20'000)));
  EXPECT_EQ(MissRatio(rig, *table, 0, 90, 10), 0);
}

TEST(CachePolicy, FollowsAHotSetThatChanges) {
  const Rig rig("cpu", BudgetOfRows(500));
  const auto table = rig.Add(PatternStore(20'000, 4));
  for (const int64_t first : {0, 5000, 10'000}) {
    MissRatio(rig, *table, first, first + 450, 150);
    EXPECT_LT(MissRatio(rig, *table, first, first + 450, 50), 0.02) << first;
  }
}

// Each of 100 users makes five requests on average, and then never returns. At best, 80% are hits.
TEST(CachePolicy, FavoursRecentRowsWhereIdsComeInSessions) {
  const Rig rig("cpu", BudgetOfRows(1000));
  const auto table = rig.Add(PatternStore(50'000, 4));
  std::mt19937_64 random(1);
  std::vector<int64_t> users = IdRange(0, 100);
  int64_t next_user = 100;
  Workspace workspace;
  TableStats start;
  for (int batch = 0; batch < 5000; ++batch) {
    if (batch == 2000) start = table->stats();
    std::vector<int64_t> ids(10);
    for (int64_t& id : ids) {
      int64_t& user = users[random() % users.size()];
      id = random() % 5 == 0 ? std::exchange(user, next_user++) : user;
    }
    LARDER_ASSERT_OK(rig.Gather({{table.get(), ids}}, workspace));
  }
  EXPECT_GT(table->stats().device_hits - start.device_hits, 0.72 * 30'000);
}

TEST(CachePolicy, MovesMemoryToTheTableThatHasTheTraffic) {
  const Rig rig("cpu", BudgetOfRows(400));
  const auto early = rig.Add(PatternStore(5000, 4));
  const auto late = rig.Add(PatternStore(5000, 5));
  MissRatio(rig, *early, 0, 380, 100);
  MissRatio(rig, *late, 0, 280, 300);
  EXPECT_LT(MissRatio(rig, *late, 0, 280, 20), 0.05);
  EXPECT_LE(rig.cache->memory_use().device_used, rig.cache->memory_use().device_budget);
}

TEST(CachePolicy, LeavesAHotTableItsMemoryWhileAnotherIsScanned) {
  const Rig rig("cpu", BudgetOfRows(400));
  const auto hot = rig.Add(PatternStore(5000, 4));
  const auto scanned = rig.Add(PatternStore(50'000, 4));
  for (int64_t first = 0; first < 50'000; first += 250) {
    LARDER_ASSERT_OK(rig.Gather(*scanned, IdRange(first, first + 250)));
    MissRatio(rig, *hot, 0, 320, 1);
  }
  EXPECT_LT(MissRatio(rig, *hot, 0, 320, 20), 0.05);
}

// The table has many shards, and more memory than one batch may replace.
TEST(CachePolicy, GrowsUntilItHoldsAWorkingSetThatFitsTheBudget) {
  struct Unfilled final : RowStore {
    using RowStore::RowStore;
    absl::Status Read(absl::Span<RowRef> rows) override {
      for (RowRef& row : rows) row.found = true;  // The test never reads the records.
      return absl::OkStatus();
    }
  };
  const Rig rig("cpu", "2GiB");
  const auto table = rig.Add(
      std::make_shared<Unfilled>(TableSchema{.name = "wide", .rows = 1 << 20, .width = 1024}));
  Workspace workspace;
  int64_t reads = 0;
  for (int pass = 0; pass < 5; ++pass) {
    reads = table->stats().store_reads;
    for (int64_t first = 0; first < 30'000; first += 500) {
      LARDER_ASSERT_OK(rig.cache
                           ->Acquire({{table.get(), IdRange(first, first + 500)}},
                                     rig.device.context->default_stream(), workspace)
                           .status());
    }
  }
  EXPECT_EQ(table->stats().store_reads, reads);
}

// The batches are large enough to be divided among threads, and the tables are resized under them.
TEST(CachePolicy, GivesConcurrentCallersTheRightRowsWhileItEvictsAndResizes) {
  for (const char* device : {"cpu", "sim"}) {
    const Rig rig(device, BudgetOfRows(2000), BudgetOfRows(3000));
    const auto tables =
        rig.cache->AddTables({{PatternStore(50'000, 4)}, {PatternStore(50'000, 4)}}).value();
    std::vector<std::jthread> callers;
    for (int caller = 0; caller < 3; ++caller) {
      callers.emplace_back([&] {
        for (int64_t phase = 0; phase < 4; ++phase)
          MissRatio(rig, *tables[phase % 2], phase * 3000, (phase + 1) * 3000, 6, 2500);
      });
    }
    callers.clear();
    EXPECT_GT(tables[0]->stats().evictions, 1000);
  }
}

TEST(WarmUp, LoadsTheMostUsedRowsThatFitInAscendingOrder) {
  const Rig rig("cpu", BudgetOfRows(50));
  const auto store = std::make_shared<HookedStore>(PatternStore(1000, 4));
  std::vector<int64_t> read;
  store->before_read = [&](absl::Span<const RowRef> rows) {
    for (const RowRef& row : rows) read.push_back(row.id);
    return absl::OkStatus();
  };
  const auto table = rig.Add(store);
  HotRows rows{{-1, 1000}, {15, 15}};
  for (int64_t id = 200; id-- > 0;) {
    rows.ids.push_back(id);
    rows.uses.push_back(id >= 100 && id < 150 ? 9 : id % 3);
  }
  rig.cache->Warm({{table.get(), rows}});
  rig.cache->WaitUntilIdle();
  EXPECT_EQ(read, IdRange(100, 150));
  EXPECT_THAT(table->hot_rows().ids, UnorderedElementsAreArray(read));
  EXPECT_THAT(table->hot_rows().uses, ::testing::Each(9));
  EXPECT_EQ(MissRatio(rig, *table, 100, 150, 10), 0);
}

TEST(WarmUp, DividesTheBudgetAsTheListsSuggest) {
  for (const char* device : {"cpu", "sim"}) {
    const Rig rig(device, BudgetOfRows(100), BudgetOfRows(300));
    const auto tables =
        rig.cache->AddTables({{PatternStore(1000, 4)}, {PatternStore(1000, 4)}}).value();
    rig.cache->Warm({{tables[0].get(), {IdRange(0, 10), std::vector<uint8_t>(10, 3)}},
                     {tables[1].get(), {IdRange(0, 85), std::vector<uint8_t>(85, 3)}}});
    rig.cache->WaitUntilIdle();
    LARDER_ASSERT_OK(rig.Gather(*tables[1], IdRange(0, 85)));
    EXPECT_EQ(tables[1]->stats().device_hits, 85);
    EXPECT_EQ(tables[1]->stats().host_hits, 0);
  }
}

TEST(WarmUp, FollowsAReplacementThatDropsEveryRow) {
  const Rig rig("cpu", BudgetOfRows(100));
  const auto table = rig.Add(PatternStore(1000, 4));
  MissRatio(rig, *table, 300, 380, 30);
  LARDER_ASSERT_OK(rig.cache->ReplaceStores({{table.get(), PatternStore(1000, 4)}}));
  rig.cache->WaitUntilIdle();
  EXPECT_EQ(table->stats().store_reads, 2 * 80);
  EXPECT_EQ(MissRatio(rig, *table, 300, 380, 10), 0);
}

TEST(Policy, StopsEvictingWhileTheStoreFails) {
  const Rig rig("cpu", BudgetOfRows(200));
  const auto store = std::make_shared<HookedStore>(PatternStore(5000, 4));
  bool down = false;
  store->before_read = [&](absl::Span<const RowRef>) {
    return down ? absl::UnavailableError("injected") : absl::OkStatus();
  };
  const std::unique_ptr<Table> table = rig.Add(store);
  MissRatio(rig, *table, 0, 300, 20);
  down = true;
  const int64_t evictions = table->stats().evictions;
  for (int retry = 0; retry < 100; ++retry) {
    EXPECT_THAT(rig.Gather(*table, IdRange(1000, 1100)), StatusIs(absl::StatusCode::kUnavailable));
  }
  EXPECT_EQ(table->stats().evictions, evictions);
  down = false;
  MissRatio(rig, *table, 1000, 1100, 100);
  EXPECT_LT(MissRatio(rig, *table, 1000, 1100, 10), 0.1);
}

}  // namespace
}  // namespace larder::ps
