#include "ps/row_cache.h"

#include <unistd.h>

#include <atomic>
#include <latch>
#include <random>
#include <thread>

#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/file_store.h"
#include "ps/testing/hooked_store.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

using ::testing::HasSubstr;

// What a slot for a row of four floats costs.
constexpr int64_t kSlotCost = 16 + 16;

std::string Slots(int64_t count) { return std::to_string(count * kSlotCost); }

std::vector<int64_t> RandomIds(std::mt19937_64& random, size_t count, int64_t rows) {
  std::vector<int64_t> ids(count);
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % rows);
  return ids;
}

// A pattern table of width 4, three bytes into a file.
std::shared_ptr<RowStore> StoreInFile(const TempFolder& folder, int64_t rows) {
  const std::vector<float> values = PatternRows(IdRange(0, rows), 4);
  const std::string path = folder.Write(
      "model",
      "abc" + std::string(reinterpret_cast<const char*>(values.data()), values.size() * 4));
  return OpenFileStore({.name = "items", .rows = rows, .width = 4},
                       std::make_shared<File>(File::Open(path).value()), 3)
      .value();
}

TEST(CacheSize, ReadsBackWhatItPrints) {
  for (const char* text : {"auto", "0", "4096", "10%", "0.1%"}) {
    EXPECT_EQ(CacheSize::Parse(text).value().ToString(), text);
  }
  EXPECT_EQ(CacheSize::Parse("2G").value().Resolve(5), int64_t{2} << 30);
  EXPECT_EQ(CacheSize::Percent(10).Resolve(2000), 200);
  EXPECT_EQ(CacheSize().Resolve(2000), std::nullopt);
  for (const char* text : {"", "%", "-1%", "nan%", "ten"}) {
    EXPECT_THAT(CacheSize::Parse(text), StatusIs(absl::StatusCode::kInvalidArgument)) << text;
  }
}

class RowCacheTest : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Devices, RowCacheTest, ::testing::Values("cpu", "sim"),
                         [](const auto& info) { return info.param; });

class RowCacheLayoutTest : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Devices, RowCacheLayoutTest,
                         ::testing::Values("cpu", "sim", "padded", "holder"),
                         [](const auto& info) { return info.param; });

TEST_P(RowCacheLayoutTest, GivesTheSameRowsAtEverySize) {
  const TempFolder folder;
  for (const char* size : {"0", "64", "4KiB", "10%", "100%", "auto"}) {
    SCOPED_TRACE(size);
    const Rig rig(GetParam(), size, size);
    LARDER_ASSERT_OK_AND_ASSIGN(
        const auto tables,
        rig.cache->AddTables(
            {{StoreInFile(folder, 3000)}, {PatternStore(500, 7)}, {PatternStore(9, 4)}}));
    std::mt19937_64 random(1);
    Workspace workspace;
    for (const size_t count : {1, 0, 50, 700, 50, 3}) {
      std::vector<std::vector<int64_t>> ids;
      std::vector<Lookup> lookups;
      std::vector<float> expected;
      for (const int index : {0, 1, 0, 2}) {
        const TableSchema& schema = tables[index]->schema();
        ids.push_back(RandomIds(random, count, schema.rows));
        if (count > 1) ids.back()[1] = kNoRow;
        lookups.push_back({tables[index].get(), ids.back(), kNoRow});
        std::ranges::copy(PatternRows(ids.back(), schema.width), std::back_inserter(expected));
      }
      if (count == 50) rig.cache->Prefetch(lookups);
      ASSERT_THAT(rig.Gather(lookups, workspace), IsOkAndHolds(expected));
      const MemoryUse use = rig.cache->memory_use();
      EXPECT_LE(use.device_used, use.device_budget);
      EXPECT_LE(use.host_used, use.host_budget);
    }
  }
}

TEST_P(RowCacheTest, RefusesAnIdOutsideTheTableWhereverTheTableIs) {
  for (const char* size : {"0", "auto"}) {
    const Rig rig(GetParam(), size);
    const auto table = rig.Add(PatternStore(10, 4));
    for (const int64_t id : {-1, 10}) {
      EXPECT_THAT(rig.Gather(*table, {3, id}), StatusIs(absl::StatusCode::kNotFound)) << size;
    }
  }
}

TEST_P(RowCacheTest, FreesAWorkspaceWhenItsLeaseIsReplaced) {
  const Rig rig(GetParam(), Slots(10));
  const auto table = rig.Add(PatternStore(1000, 4));
  const std::vector<int64_t> ids = {5};
  const std::vector<Lookup> lookups = {{table.get(), ids}};
  const auto stream = rig.device.context->CreateStream().value();
  Workspace first;
  Workspace second;
  LARDER_ASSERT_OK_AND_ASSIGN(Lease kept, rig.cache->Acquire(lookups, *stream, first));
  EXPECT_THAT(rig.cache->Acquire(lookups, *stream, first).status(),
              StatusIs(absl::StatusCode::kFailedPrecondition));
  LARDER_ASSERT_OK_AND_ASSIGN(Lease next, rig.cache->Acquire(lookups, *stream, second));
  kept = std::move(next);
  LARDER_EXPECT_OK(rig.cache->Acquire(lookups, *stream, first).status());
}

TEST_P(RowCacheTest, TakesNoIdForPaddingUnasked) {
  for (const std::string& size : {Slots(10), std::string("100%")}) {
    const Rig rig(GetParam(), size);
    const auto table = rig.Add(PatternStore(1000, 4));
    EXPECT_EQ(RefusedIdOf(rig.Gather(*table, {1, kNoRow}).status()), (RefusedId{0, kNoRow}));
  }
}

TEST_P(RowCacheTest, FetchesARepeatedIdOnceAndCountsIt) {
  const Rig rig(GetParam(), Slots(10));
  const auto table = rig.Add(PatternStore(1000, 4));
  Workspace workspace;
  LARDER_ASSERT_OK(
      rig.Gather({{table.get(), {5, 6, 5, kNoRow}, kNoRow}, {table.get(), {6, 7}}}, workspace));
  LARDER_ASSERT_OK(rig.Gather(*table, {7, 8}));
  const TableStats stats = table->stats();
  EXPECT_FALSE(table->resident());
  EXPECT_EQ(stats.lookups, 7);
  EXPECT_EQ(stats.store_reads, 4);
  EXPECT_EQ(stats.device_hits, 3);
  EXPECT_EQ(stats.evictions, 0);
  // Six rows fill the cache. Of the others, only a row that is asked for again evicts another.
  for (int64_t id = 100; id < 120; ++id) LARDER_ASSERT_OK(rig.Gather(*table, {id}));
  EXPECT_EQ(table->stats().evictions, 0);
  LARDER_ASSERT_OK(rig.Gather(*table, {119}));
  EXPECT_EQ(table->stats().evictions, 1);
}

TEST(RowCache, CountsPaddingAgainstTheBudget) {
  for (const int64_t budget : {100 * 64 - 1, 100 * 64}) {
    const Rig rig("holder", std::to_string(budget));
    const auto table = rig.Add(PatternStore(100, 4));
    for (int64_t id = 0; id < 100; ++id) LARDER_ASSERT_OK(rig.Gather(*table, {id}));
    EXPECT_EQ(table->resident(), budget == 6400);
    const int64_t expected = table->resident() ? budget : budget / (64 + 16) * (64 + 16);
    EXPECT_EQ(rig.cache->memory_use().device_used, expected);
    EXPECT_EQ(table->stats().cache_bytes, expected);
  }
}

TEST(RowCache, CountsItsMemoryAndItsCallsOnTheStore) {
  const Rig rig("sim", Slots(2), Slots(100));
  const auto store = std::make_shared<HookedStore>(PatternStore(1000, 4));
  store->before_read = [](absl::Span<const RowRef> rows) {
    usleep(1000);
    return rows[0].id == 9 ? absl::UnavailableError("down") : absl::OkStatus();
  };
  const auto table = rig.Add(store);
  LARDER_ASSERT_OK(rig.Gather(*table, {1, 2, 3}));
  EXPECT_EQ(table->stats().cache_bytes, (2 + 3) * kSlotCost);
  EXPECT_THAT(rig.Gather(*table, {9}), StatusIs(absl::StatusCode::kUnavailable));
  EXPECT_THAT(rig.Gather(*table, {1000}), StatusIs(absl::StatusCode::kNotFound));
  EXPECT_EQ(table->stats().store_calls, 3);
  EXPECT_EQ(table->stats().store_errors, 1);
  EXPECT_GE(table->stats().store_nanoseconds, 3'000'000);
}

TEST(RowCache, SendsALargeBatchInPiecesAndRecoversFromALateFault) {
  const Rig rig("sim", "1MiB");
  const auto flaky = std::make_shared<HookedStore>(PatternStore(3000, 64));
  bool failing = true;
  flaky->before_read = [&](auto) {
    return failing ? absl::DataLossError("late") : absl::OkStatus();
  };
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto tables,
      rig.cache->AddTables({{PatternStore(3000, 64)}, {PatternStore(3000, 64)}, {flaky}}));
  const std::vector<int64_t> ids = IdRange(0, 2000);
  const std::vector<float> rows = PatternRows(ids, 64);
  std::vector<Lookup> lookups;
  std::vector<float> expected;
  for (const auto& table : tables) {
    lookups.push_back({table.get(), ids});
    expected.insert(expected.end(), rows.begin(), rows.end());
  }
  Workspace workspace;
  EXPECT_THAT(rig.Gather(lookups, workspace), StatusIs(absl::StatusCode::kDataLoss));
  EXPECT_EQ(rig.control->count(SimCall::kCopy), 2);
  failing = false;
  EXPECT_TRUE(rig.Gather(lookups, workspace).value() == expected);
}

TEST(RowCache, ServesDeviceMissesFromTheHostTier) {
  const Rig rig("sim", Slots(2), Slots(100));
  const auto table = rig.Add(PatternStore(1000, 4));
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_THAT(rig.Gather(*table, IdRange(0, 50)), IsOkAndHolds(PatternRows(IdRange(0, 50), 4)));
  }
  EXPECT_EQ(table->stats().store_reads, 50);
  EXPECT_EQ(table->stats().device_hits, 2);
  EXPECT_EQ(table->stats().host_hits, 48);
}

TEST(RowCache, AddsTheTwoBudgetsOnAHostDevice) {
  EXPECT_EQ(Rig("cpu", "1000", "24").cache->memory_use().device_budget, 1024);
  EXPECT_EQ(Rig("cpu", "auto", "24").cache->memory_use().device_budget, 24);
  EXPECT_GT(Rig("cpu", "auto", "auto").cache->memory_use().device_budget, 1 << 20);
}

TEST(RowCache, PassesIdsThroughToAResidentTableOnTheHost) {
  const TempFolder folder;
  const Rig rig("cpu", "100%");
  const auto table = rig.Add(StoreInFile(folder, 100));
  rig.cache->WaitUntilIdle();
  const std::vector<int64_t> ids = {3, 99};
  Workspace workspace;
  LARDER_ASSERT_OK_AND_ASSIGN(
      const Lease lease,
      rig.cache->Acquire({{table.get(), ids}}, rig.device.context->default_stream(), workspace));
  EXPECT_TRUE(table->resident());
  EXPECT_EQ(lease.rows(0).indices, ids.data());
  EXPECT_EQ(table->stats().device_hits, 2);
}

TEST(RowCache, ReadsAResidentTableFromItsStoreUntilItIsCopied) {
  const Rig rig("cpu", "100%");
  std::latch copy_may_go(1);
  const auto store = std::make_shared<HookedStore>(PatternStore(100, 4));
  store->before_read = [&](absl::Span<const RowRef> rows) {
    if (rows.size() == 100) copy_may_go.wait();
    return absl::OkStatus();
  };
  const auto table = rig.Add(store);
  EXPECT_THAT(rig.Gather(*table, {7, 3}), IsOkAndHolds(PatternRows({7, 3}, 4)));
  copy_may_go.count_down();
  rig.cache->WaitUntilIdle();
}

TEST_P(RowCacheTest, KeepsAnAlwaysResidentTableOutsideTheBudget) {
  const Rig rig(GetParam(), "10%");
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto tables,
      rig.cache->AddTables(
          {{.store = PatternStore(500, 4), .always_resident = true}, {PatternStore(1000, 4)}}));
  EXPECT_TRUE(tables[0]->resident());
  EXPECT_FALSE(tables[1]->resident());
  EXPECT_EQ(rig.cache->memory_use().device_budget, 1600);
  Workspace workspace;
  EXPECT_THAT(rig.Gather({{tables[0].get(), {1, 2}, 2}}, workspace),
              IsOkAndHolds(PatternRows({1, kNoRow}, 4)));
}

TEST_P(RowCacheTest, ShrinksAPercentageWhenATableLeaves) {
  const Rig rig(GetParam(), "50%");
  const auto small = rig.Add(PatternStore(400, 4));
  auto large = rig.Add(PatternStore(4000, 4));
  LARDER_ASSERT_OK(rig.Gather(*small, IdRange(0, 400)));
  EXPECT_GE(rig.cache->memory_use().device_used, 400 * kSlotCost);
  large.reset();
  EXPECT_LE(rig.cache->memory_use().device_used, 3200);
  EXPECT_THAT(rig.Gather(*small, IdRange(0, 400)), IsOkAndHolds(PatternRows(IdRange(0, 400), 4)));
}

TEST(RowCache, LeavesALeasedRowInPlace) {
  const Rig rig("cpu", Slots(1));
  const auto table = rig.Add(PatternStore(100, 4));
  const std::vector<int64_t> ids = {9};
  Workspace workspace;
  LARDER_ASSERT_OK_AND_ASSIGN(
      const Lease lease,
      rig.cache->Acquire({{table.get(), ids}}, rig.device.context->default_stream(), workspace));
  for (int pass = 0; pass < 5; ++pass) LARDER_ASSERT_OK(rig.Gather(*table, {20, 20, 21}));
  EXPECT_EQ(table->stats().evictions, 1);
  std::vector<float> row(4);
  rig.device.row_kernels->SwapOut(rig.device.context->default_stream(), lease.rows(0),
                                  reinterpret_cast<std::byte*>(row.data()), 16);
  EXPECT_EQ(row, PatternRows(ids, 4));
}

TEST_P(RowCacheTest, ServesABatchWhileAnotherWaitsForTheSameRow) {
  const Rig rig(GetParam(), Slots(10));
  std::latch first_began(1);
  std::latch second_ended(1);
  std::atomic<int> calls = 0;
  const auto store = std::make_shared<HookedStore>(PatternStore(100, 4));
  store->before_read = [&](absl::Span<const RowRef>) {
    if (calls++ > 0) return absl::OkStatus();
    first_began.count_down();
    second_ended.wait();
    return absl::UnavailableError("injected");
  };
  const auto table = rig.Add(store);
  std::thread first([&] {
    EXPECT_THAT(rig.Gather(*table, {1}),
                StatusIs(absl::StatusCode::kUnavailable, "table 'pattern': injected"));
  });
  first_began.wait();
  EXPECT_THAT(rig.Gather(*table, {1, 2}), IsOkAndHolds(PatternRows({1, 2}, 4)));
  second_ended.count_down();
  first.join();
  EXPECT_THAT(rig.Gather(*table, {1, 2}), IsOkAndHolds(PatternRows({1, 2}, 4)));
  EXPECT_EQ(calls, 2);
}

TEST_P(RowCacheTest, MakesATableResidentOnceThereIsRoom) {
  const Rig rig(GetParam(), "20000");
  auto old_version = rig.Add(PatternStore(1000, 4));
  const auto store = std::make_shared<HookedStore>(PatternStore(1000, 4));
  const auto new_version = rig.Add(store);
  const std::vector<int64_t> ids = IdRange(0, 1000);
  EXPECT_FALSE(new_version->resident());
  EXPECT_THAT(rig.Gather(*new_version, ids), IsOkAndHolds(PatternRows(ids, 4)));
  old_version.reset();
  EXPECT_TRUE(new_version->resident());
  EXPECT_THAT(rig.Gather(*new_version, ids), IsOkAndHolds(PatternRows(ids, 4)));
  rig.cache->WaitUntilIdle();
  store->before_read = [](auto) { return absl::UnavailableError("down"); };
  EXPECT_THAT(rig.Gather(*new_version, ids), IsOkAndHolds(PatternRows(ids, 4)));
  EXPECT_EQ(rig.cache->memory_use().device_used, 16000);
}

TEST(RowCache, GivesAResidentTablesPlaceToItsSuccessorBesideACachedTable) {
  const Rig rig("cpu", "20000");
  auto version = rig.Add(PatternStore(1000, 4));
  const auto large = rig.Add(PatternStore(5000, 4));
  auto next = rig.Add(PatternStore(1050, 4));
  EXPECT_FALSE(next->resident());
  version.reset();
  EXPECT_TRUE(next->resident());
  next.reset();
  EXPECT_TRUE(rig.Add(PatternStore(1000, 4))->resident());
  EXPECT_FALSE(rig.Add(PatternStore(1200, 4))->resident());
  EXPECT_FALSE(large->resident());
}

TEST_P(RowCacheTest, ReportsATruncatedFile) {
  for (const char* size : {"10%", "100%"}) {
    const TempFolder folder;
    const Rig rig(GetParam(), size);
    const auto table = rig.Add(StoreInFile(folder, 1000));
    LARDER_ASSERT_OK(rig.Gather(*table, {1}));
    ASSERT_EQ(truncate(folder.PathOf("model").c_str(), 10), 0);
    EXPECT_THAT(rig.Gather(*table, {1}),
                StatusIs(absl::StatusCode::kDataLoss, HasSubstr("modified while in use")));
  }
}

TEST_P(RowCacheTest, ServesManyThreadsWhileTablesComeAndGo) {
  const Rig rig(GetParam(), "20%", "30%");
  const auto shared = rig.Add(PatternStore(600, 4));
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937_64 random(seed);
      Workspace workspace;
      for (int round = 0; round < 5; ++round) {
        const auto own = rig.Add(PatternStore(300, 3 + seed));
        for (int i = 0; i < 20; ++i) {
          Table& table = i % 3 == 0 ? *own : *shared;
          const std::vector<int64_t> ids = RandomIds(random, random() % 60, 100);
          if (i % 2 == 0) rig.cache->Prefetch({{&table, ids}});
          ASSERT_THAT(rig.Gather({{&table, ids}}, workspace),
                      IsOkAndHolds(PatternRows(ids, table.schema().width)));
        }
      }
    });
  }
}

}  // namespace
}  // namespace larder::ps
