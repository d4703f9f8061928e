// Unknown ids, and stores that are replaced while their tables are in use.

#include <atomic>
#include <latch>
#include <limits>
#include <random>
#include <thread>
#include <utility>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/row_cache.h"
#include "ps/testing/hooked_store.h"
#include "ps/testing/map_store.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Action = UnknownIds::Action;
using Ids = std::vector<int64_t>;
using Values = std::vector<float>;

constexpr int64_t kNamedRow = 3;

// A slot for one float of a keyed table costs 24 bytes, or 84 where it is padded.
std::string CacheOfSlots(int64_t count) { return std::to_string(count * 24); }

std::unique_ptr<Table> Add(const Rig& rig, std::shared_ptr<RowStore> store, Action action) {
  return std::move(
      rig.cache->AddTables({{.store = std::move(store), .unknown_ids = {action, 0, 0, kNamedRow}}})
          .value()[0]);
}

// Counts the rows that are read, and fails while it is told to.
struct Traffic {
  std::shared_ptr<RowStore> Watch(std::shared_ptr<RowStore> store) {
    const auto hooked = std::make_shared<HookedStore>(std::move(store));
    hooked->before_read = [this](absl::Span<const RowRef> block) {
      rows += std::ssize(block);
      return down ? absl::UnavailableError("down") : absl::OkStatus();
    };
    return hooked;
  }

  std::atomic<int64_t> rows = 0;
  std::atomic<bool> down = false;
};

class LiveTablesTest : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Devices, LiveTablesTest, ::testing::Values("cpu", "sim", "holder"),
                         [](const auto& info) { return info.param; });

// Tables of each kind and their plain maps, which take the same random steps.
class RandomUpdates {
 public:
  RandomUpdates(const Rig& rig, uint64_t seed) : rig_(rig), random_(seed) {
    for (const Action action : {Action::kError, Action::kZeros, Action::kRow}) {
      for (const bool keyed : {false, true}) {
        Plain& plain = plain_.emplace_back(Plain{CountingRows(kRows, 0.5), keyed, action});
        tables_.push_back(Add(rig, StoreOf(plain), action));
      }
    }
  }

  void Step() {
    const size_t kind = Below(8);
    if (kind == 0) return Update();
    std::vector<size_t> chosen(1 + Below(3));
    std::vector<Ids> ids;
    std::vector<Lookup> lookups;
    for (size_t& table : chosen) {
      table = Below(tables_.size());
      lookups.push_back({tables_[table].get(), ids.emplace_back(DrawIds(plain_[table])),
                         Below(3) == 0 ? std::optional(DrawId()) : std::nullopt});
    }
    if (kind <= 2) rig_.cache->Prefetch(lookups);
    if (kind >= 2) Look(chosen, lookups);
  }

 private:
  static constexpr int64_t kRows = 40;

  struct Plain {
    MapRows rows;
    bool keyed = false;
    Action action = Action::kError;
    int64_t unknown_ids = 0;
    int64_t substitutes = 0;
  };

  static std::shared_ptr<RowStore> StoreOf(const Plain& plain) {
    return std::make_shared<MapStore>(plain.rows, plain.keyed);
  }

  size_t Below(size_t limit) { return random_() % limit; }

  int64_t DrawId() {
    if (Below(12) > 0) return static_cast<int64_t>(Below(Below(2) == 0 ? 6 : kRows + 10));
    return std::array{kNoRow, std::numeric_limits<int64_t>::max(), int64_t{-1}}[Below(3)];
  }

  Ids DrawIds(const Plain& plain) {
    Ids ids(Below(Below(6) == 0 ? 80 : 8));
    for (int64_t& id : ids) id = DrawId();
    if (plain.action == Action::kError && Below(5) > 0)
      std::erase_if(ids, [&](int64_t id) { return !plain.rows.contains(id); });
    return ids;
  }

  void Update() {
    std::vector<StoreChange> changes;
    for (size_t i = 0; i < tables_.size(); ++i) {
      Plain& plain = plain_[i];
      if (Below(2) == 0) continue;
      Ids changed(Below(8));
      for (int64_t& id : changed) {
        id = DrawId();
        if (plain.keyed && id != kNamedRow && Below(3) == 0) {
          plain.rows.erase(id);
        } else if (plain.keyed || plain.rows.contains(id)) {
          plain.rows[id] = static_cast<float>(1 + Below(1 << 20));
        }
      }
      changes.push_back({tables_[i].get(), StoreOf(plain), changed});
      if (Below(8) == 0) changes.back().changed_ids.reset();
    }
    // A fault while a resident table is patched must not leave old rows behind.
    if (Below(4) == 0) rig_.control->FailAfter(SimCall::kCopy, 0, 1);
    LARDER_ASSERT_OK(rig_.cache->ReplaceStores(std::move(changes)));
    rig_.control->FailAfter(SimCall::kCopy, 0, 0);
  }

  void Look(absl::Span<const size_t> chosen, absl::Span<const Lookup> lookups) {
    Values expected;
    std::optional<RefusedId> refusal;
    std::vector<int64_t> unknown(tables_.size());
    for (size_t i = 0; i < lookups.size(); ++i) {
      const Plain& plain = plain_[chosen[i]];
      for (const int64_t id : lookups[i].ids) {
        float& value = expected.emplace_back();
        if (id == lookups[i].padding_id) continue;
        const bool known = plain.rows.contains(id);
        if (known || plain.action == Action::kRow) value = plain.rows.at(known ? id : kNamedRow);
        if (!known) ++unknown[chosen[i]];
        if (!known && plain.action == Action::kError && !refusal) refusal = RefusedId{i, id};
      }
    }
    const absl::StatusOr<Values> values = rig_.Gather(lookups, workspace_);
    ASSERT_EQ(RefusedIdOf(values.status()), refusal) << values.status();
    if (!refusal) {
      ASSERT_THAT(values, IsOkAndHolds(expected));
    }
    for (size_t i = 0; i < tables_.size(); ++i) {
      ASSERT_EQ(tables_[i]->stats().unknown_ids, plain_[i].unknown_ids += unknown[i]);
      ASSERT_EQ(tables_[i]->stats().substitutes, plain_[i].substitutes += refusal ? 0 : unknown[i]);
    }
  }

  const Rig& rig_;
  std::mt19937_64 random_;
  std::vector<Plain> plain_;
  std::vector<std::unique_ptr<Table>> tables_;
  Workspace workspace_;
};

TEST_P(LiveTablesTest, AgreeWithPlainMapsThroughRandomUpdates) {
  uint64_t seed = GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0;
  for (const auto& [device_cache, host_cache] :
       {std::pair("0", "0"), {"0", "2KiB"}, {"1KiB", "4KiB"}, {"300%", "0"}, {"1MiB", "1MiB"}}) {
    const Rig rig(GetParam(), device_cache, host_cache);
    RandomUpdates updates(rig, ++seed);
    for (int step = 0; step < 200; ++step) {
      ASSERT_NO_FATAL_FAILURE(updates.Step())
          << "step " << step << " with " << device_cache << " + " << host_cache;
    }
  }
}

TEST_P(LiveTablesTest, ReadOnlyTheChangedRowsAgain) {
  for (const bool keyed : {true, false}) {
    Traffic traffic;
    const Rig rig(GetParam(), "1MiB", "1MiB");
    MapRows rows = CountingRows(100);
    const auto store = [&] { return traffic.Watch(std::make_shared<MapStore>(rows, keyed)); };
    const auto table = Add(rig, store(), keyed ? Action::kZeros : Action::kError);
    rig.cache->WaitUntilIdle();
    EXPECT_EQ(table->resident(), !keyed);
    const Ids ids = IdRange(0, keyed ? 120 : 100);
    LARDER_ASSERT_OK_AND_ASSIGN(Values expected, rig.Gather(*table, ids));

    traffic.rows = 0;
    const Ids changed = {ids.back(), 7};
    for (const int64_t id : changed) rows[id] = expected[id] = -1;
    LARDER_ASSERT_OK(rig.cache->ReplaceStores({{table.get(), store(), changed}}));
    EXPECT_THAT(rig.Gather(*table, ids), IsOkAndHolds(expected));
    rig.cache->WaitUntilIdle();
    EXPECT_EQ(traffic.rows, 2);
  }
}

TEST_P(LiveTablesTest, ChangeNothingIfOneStoreIsRefused) {
  Traffic traffic;
  const Rig rig(GetParam(), "1MiB");
  const auto dense = Add(rig, MapStore::Dense(CountingRows(9)), Action::kError);
  const auto keyed = Add(rig, MapStore::Keyed(CountingRows(9)), Action::kRow);
  const auto replace = [&](std::shared_ptr<RowStore> store) {
    return rig.cache->ReplaceStores(
        {{dense.get(), MapStore::Dense(CountingRows(9, 50))}, {keyed.get(), std::move(store)}});
  };
  EXPECT_THAT(replace(MapStore::Keyed({{1, 1}})),
              StatusIs(StatusCode::kNotFound, HasSubstr("the row with the id 3")));
  EXPECT_THAT(replace(MapStore::Dense(CountingRows(9))), StatusIs(StatusCode::kInvalidArgument));
  traffic.down = true;
  EXPECT_THAT(replace(traffic.Watch(MapStore::Keyed(CountingRows(9)))),
              StatusIs(StatusCode::kUnavailable));
  EXPECT_THAT(rig.cache->ReplaceStores({{dense.get(), MapStore::Dense(CountingRows(10))}}),
              StatusIs(StatusCode::kInvalidArgument));
  EXPECT_THAT(rig.Gather(*dense, {5}), IsOkAndHolds(ElementsAre(5)));
  EXPECT_THAT(rig.Gather(*keyed, {5, 77}), IsOkAndHolds(ElementsAre(5, kNamedRow)));
  EXPECT_THAT(
      rig.cache->AddTables({{.store = MapStore::Keyed({{1, 1}}), .unknown_ids = {Action::kRow}}}),
      StatusIs(StatusCode::kNotFound));
}

TEST_P(LiveTablesTest, NeverServeAResidentRowThatCouldNotBeUpdated) {
  Traffic traffic;
  const Rig rig(GetParam(), "1MiB");
  const auto table = rig.Add(PatternStore(9, 1));
  const auto replace = [&](float offset) {
    MapRows rows = CountingRows(9);
    rows[4] += offset;
    LARDER_EXPECT_OK(
        rig.cache->ReplaceStores({{table.get(), traffic.Watch(MapStore::Dense(rows)),
                                   offset == 0 ? std::nullopt : std::optional(Ids{4})}}));
    rig.cache->WaitUntilIdle();
  };
  replace(0);
  traffic.down = true;
  replace(10);
  EXPECT_THAT(rig.Gather(*table, {4}), StatusIs(StatusCode::kUnavailable));
  traffic.down = false;
  EXPECT_THAT(rig.Gather(*table, {4}), IsOkAndHolds(ElementsAre(14)));
  rig.cache->WaitUntilIdle();  // That batch has set the copy going again.
  traffic.down = true;
  EXPECT_THAT(rig.Gather(*table, {4}), IsOkAndHolds(ElementsAre(14)));
  traffic.down = false;
  replace(20);
  traffic.down = true;
  EXPECT_THAT(rig.Gather(*table, {4, 8}), IsOkAndHolds(ElementsAre(24, 8)));
}

TEST(LiveTables, PatchAResidentTableThatIsHalfCopied) {
  // The copy has two blocks, and is held in the first until the replacement is about to begin.
  constexpr int64_t kRows = 100'000;
  Traffic traffic;
  std::latch began(1);
  std::latch may_go(1);
  const Rig rig("cpu", "1MiB");
  MapRows rows = CountingRows(kRows);
  const auto first = std::make_shared<HookedStore>(MapStore::Dense(rows));
  first->before_read = [&](absl::Span<const RowRef> block) {
    if (block[0].id > 0) return absl::OkStatus();
    began.count_down();
    may_go.wait();
    return absl::OkStatus();
  };
  const auto table = rig.Add(first);
  rows[1] = rows[kRows - 1] = -1;
  const auto second = traffic.Watch(MapStore::Dense(rows));
  began.wait();
  const std::jthread release([&] { may_go.count_down(); });
  LARDER_ASSERT_OK(rig.cache->ReplaceStores({{table.get(), second, Ids{1, kRows - 1}}}));
  rig.cache->WaitUntilIdle();
  EXPECT_LT(traffic.rows, kRows / 2);
  traffic.down = true;
  EXPECT_THAT(rig.Gather(*table, {1, 2, kRows - 2, kRows - 1}),
              IsOkAndHolds(ElementsAre(-1, 2, kRows - 2, -1)));
}

TEST(LiveTables, LetAPercentageFollowAKeyedTableThatGrows) {
  const Rig rig("cpu", "50%");
  const auto table = Add(rig, MapStore::Keyed(CountingRows(100)), Action::kZeros);
  for (const auto& [rows, budget] : {std::pair(105, 200), {1000, 2000}}) {
    LARDER_ASSERT_OK(
        rig.cache->ReplaceStores({{table.get(), MapStore::Keyed(CountingRows(rows))}}));
    EXPECT_EQ(rig.cache->memory_use().device_budget, budget);
  }
}

// Each id of the flood is prefetched and comes three times, and a refused batch is tried again.
TEST_P(LiveTablesTest, KeepHotRowsThroughAFloodOfUnknownIds) {
  for (const Action action : {Action::kError, Action::kRow}) {
    const Rig rig(GetParam(), CacheOfSlots(400));
    const auto table = Add(rig, MapStore::Keyed(CountingRows(100)), action);
    for (int pass = 0; pass < 2; ++pass) LARDER_ASSERT_OK(rig.Gather(*table, IdRange(0, 100)));
    Workspace workspace;
    for (int64_t first = 1000; first < 3000; first += 10) {
      const Ids ids = IdRange(first, first + 10);
      const std::vector<Lookup> lookups(3, {table.get(), ids});
      rig.cache->Prefetch({lookups[0]});
      rig.cache->WaitUntilIdle();
      if (!rig.Gather(lookups, workspace).ok()) {
        ASSERT_THAT(rig.Gather(lookups, workspace), StatusIs(StatusCode::kNotFound));
      }
    }
    const int64_t reads = table->stats().store_reads;
    LARDER_ASSERT_OK(rig.Gather(*table, IdRange(0, 100)));
    EXPECT_EQ(table->stats().store_reads, reads);
    EXPECT_LE(rig.cache->memory_use().device_used, rig.cache->memory_use().device_budget);
  }
}

TEST(WholeTableTest, FinishesTheCopyAndNeverGivesOldRows) {
  const Rig rig("cpu", "0");
  Traffic traffic;
  const auto store_of = [&](float first) {
    return traffic.Watch(MapStore::Dense({{0, first}, {1, 5}}));
  };
  const auto tables =
      rig.cache->AddTables({{.store = store_of(1), .always_resident = true}}).value();
  uint64_t last_revision = 0;
  const auto whole = [&]() -> absl::StatusOr<Values> {
    const absl::StatusOr<WholeRows> rows = rig.cache->WholeTable(*tables[0]);
    if (!rows.ok()) return rows.status();
    // Each call that succeeds here follows a change.
    EXPECT_GT(rows->revision, std::exchange(last_revision, rows->revision));
    const auto* const values = static_cast<const float*>(rows->data);
    return Values(values, values + 2);
  };
  EXPECT_THAT(whole(), IsOkAndHolds(ElementsAre(1, 5)));
  LARDER_ASSERT_OK(rig.cache->ReplaceStores({{tables[0].get(), store_of(2), Ids{0}}}));
  EXPECT_THAT(whole(), IsOkAndHolds(ElementsAre(2, 5)));

  traffic.down = true;
  LARDER_ASSERT_OK(rig.cache->ReplaceStores({{tables[0].get(), store_of(3), Ids{0}}}));
  EXPECT_THAT(whole(), StatusIs(StatusCode::kUnavailable));
  traffic.down = false;
  EXPECT_THAT(whole(), IsOkAndHolds(ElementsAre(3, 5)));
  EXPECT_THAT(rig.cache->WholeTable(*rig.Add(store_of(1))),
              StatusIs(StatusCode::kFailedPrecondition));
}

// Each thread updates and reads a table of its own, while another prefetches for them all.
TEST_P(LiveTablesTest, TakeUpdatesWhileOthersPrefetchAndRead) {
  const Rig rig(GetParam(), "8KiB", "4KiB");
  const Ids all = IdRange(0, 50);
  std::vector<std::unique_ptr<Table>> tables;
  for (const bool keyed : {false, true, true}) {
    tables.push_back(Add(rig, std::make_shared<MapStore>(CountingRows(50), keyed),
                         keyed ? Action::kRow : Action::kError));
  }
  const std::jthread prefetcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const auto& table : tables) {
        rig.cache->Prefetch({{table.get(), IdRange(0, 60)}});
        EXPECT_GE(table->stats().cache_bytes, 0);
      }
      rig.cache->WaitUntilIdle();
    }
  });
  std::vector<std::jthread> threads;
  threads.reserve(tables.size());
  for (const auto& table : tables) {
    threads.emplace_back([&] {
      MapRows rows = CountingRows(50);
      for (int64_t round = 0; round < 60; ++round) {
        const Ids changed = {round % 50, round * 7 % 50};
        for (const int64_t id : changed) rows[id] += 100;
        LARDER_ASSERT_OK(rig.cache->ReplaceStores(
            {{table.get(), std::make_shared<MapStore>(rows, table->schema().keyed),
              round % 9 == 0 ? std::nullopt : std::optional(changed)}}));
        Values expected;
        for (const auto& [id, value] : rows) expected.push_back(value);
        ASSERT_THAT(rig.Gather(*table, all), IsOkAndHolds(expected));
        if (!table->schema().keyed) continue;
        ASSERT_THAT(rig.Gather(*table, {55}), IsOkAndHolds(ElementsAre(rows[kNamedRow])));
      }
    });
  }
}

}  // namespace
}  // namespace larder::ps
