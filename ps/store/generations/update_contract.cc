// What every kind of Store promises about updates, pins and polling.

#include <thread>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/update.h"
#include "ps/testing/changes.h"
#include "ps/testing/every_store.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;
using ::testing::Pair;

class UpdateContract : public ::testing::TestWithParam<ServerKind> {
 protected:
  absl::StatusOr<Generation> Change(Records upserts, std::vector<int64_t> deletes = {}) const {
    return Update(store_, {.tables = {ChangesOf("keyed", std::move(upserts), std::move(deletes))}});
  }

  absl::StatusOr<Records> KeyedRows(const Generation& generation) const {
    LARDER_ASSIGN_OR_RETURN(const auto tables, place_.Open().OpenTables(generation));
    return ScanRecords(*tables[1]);
  }

  const TableSchema dense_{.name = "dense", .rows = 2, .width = 1};
  const TableSchema keyed_{.name = "keyed", .rows = 2, .width = 1, .keyed = true};
  const TestStore place_{GetParam()};
  const Store store_ = place_.Open();
  const Generation first_ = Import(store_, {.fingerprint = "f", .notes = {{"a", "1"}, {"b", "1"}}},
                                   {SourceOf(dense_, {{{0, "zero"}, {1, "one."}}}),
                                    SourceOf(keyed_, {{{-1, "old-"}, {5, "old+"}}})})
                                .value();
};

INSTANTIATE_TEST_SUITE_P(All, UpdateContract,
                         ::testing::Values(ServerKind::kRocksDb, ServerKind::kValkey,
                                           ServerKind::kCluster),
                         ::testing::PrintToStringParamName());

TEST_P(UpdateContract, PublishesAChildAndLeavesItsParentAsItWas) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation child, Change({{5, "new+"}, {6, "more"}}, {-1, 9}));
  EXPECT_THAT(place_.Open().List("default"), IsOkAndHolds(ElementsAre(first_, child)));
  EXPECT_EQ(child.kind(), Generation::Kind::kUpdate);
  EXPECT_EQ(child.parent, 1);
  EXPECT_THAT(child.table_layers, ElementsAre(TableLayer{1, 2, 2, 4}));
  EXPECT_THAT(KeyedRows(child), IsOkAndHolds(Records{{5, "new+"}, {6, "more"}}));
  EXPECT_THAT(KeyedRows(first_), IsOkAndHolds(Records{{-1, "old-"}, {5, "old+"}}));
  EXPECT_THAT(ChangedIds(store_, first_, child, 4),
              IsOkAndHolds(ElementsAre(Optional(IsEmpty()), Optional(ElementsAre(-1, 5, 6, 9)))));
  EXPECT_THAT(ChangedIds(store_, first_, child, 3),
              IsOkAndHolds(ElementsAre(Optional(IsEmpty()), std::nullopt)));
}

TEST_P(UpdateContract, PassesOnTheNotesWithTheFingerprint) {
  GenerationSpec same = Update(store_, {.notes = {{"b", "2"}}}).value().spec;
  EXPECT_EQ(same.fingerprint, "f");
  EXPECT_THAT(same.notes, ElementsAre(Pair("a", "1"), Pair("b", "2")));
  const GenerationSpec other = Update(store_, {.fingerprint = "g"}).value().spec;
  EXPECT_EQ(other.fingerprint, "g");
  EXPECT_THAT(other.notes, IsEmpty());
}

TEST_P(UpdateContract, TakesTheNewestParentThatHasTheTables) {
  LARDER_ASSERT_OK(Import(store_, {}, {SourceOf({.name = "other"}, {})}));
  LARDER_ASSERT_OK(store_.Begin({.tables = {keyed_}}));
  EXPECT_EQ(Change({}).value().parent, 1);
  EXPECT_THAT(Update(store_, {.parent = 2, .tables = {{"keyed"}}}),
              StatusIs(StatusCode::kNotFound, HasSubstr("its tables are: other")));
  EXPECT_THAT(Update(store_, {.parent = 3}), StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_THAT(Update(store_, {.parent = 9}), StatusIs(StatusCode::kNotFound));
  EXPECT_THAT(Update(store_, {.store_namespace = "typo"}), StatusIs(StatusCode::kNotFound));
  LARDER_EXPECT_OK(store_.Resume("default", 3));
}

TEST_P(UpdateContract, LeavesNothingOfABadUpdateOrImport) {
  const auto refused = [](const char* why) {
    return StatusIs(StatusCode::kInvalidArgument, HasSubstr(why));
  };
  EXPECT_THAT(Change({{7, "both"}}, {7}), refused("id 7 comes twice"));
  EXPECT_THAT(Change({}, {8, 5, 8}), refused("id 8 comes twice"));
  EXPECT_THAT(Update(store_, {.tables = {{"keyed"}, {"keyed"}}}), refused("'keyed' comes twice"));
  EXPECT_THAT(Update(store_, {.tables = {ChangesOf("dense", {}, {0})}}), refused("is dense"));
  EXPECT_THAT(Update(store_, {.tables = {ChangesOf("dense", {{2, "two."}})}}),
              StatusIs(StatusCode::kOutOfRange));
  EXPECT_THAT(Update(store_, {.tables = {ChangesOf("keyed", {}, {5})}},
                     [](int64_t) { return absl::CancelledError(); }),
              StatusIs(StatusCode::kCancelled));
  EXPECT_THAT(
      Update(store_, {.check_parent = [](const Generation&) { return absl::CancelledError(); }}),
      StatusIs(StatusCode::kCancelled));
  EXPECT_THAT(Import(store_, {}, {SourceOf(keyed_, {{{-3, "once"}, {4, "once"}}, {{-3, "more"}}})}),
              refused("id -3 comes twice"));
  EXPECT_THAT(store_.List(), IsOkAndHolds(ElementsAre(first_)));
}

TEST_P(UpdateContract, KeepsADroppedGenerationsRowsForAsLongAsAChildNeedsThem) {
  const Generation child = Change({{6, "more"}}).value();
  const auto reader = place_.Open().OpenTables(first_).value()[1];
  LARDER_ASSERT_OK(store_.Drop("default", 1));
  EXPECT_THAT(store_.Get("default", 1), StatusIs(StatusCode::kNotFound));
  EXPECT_THAT(store_.Pin("default", 1), StatusIs(StatusCode::kNotFound));
  EXPECT_THAT(KeyedRows(child), IsOkAndHolds(Records{{-1, "old-"}, {5, "old+"}, {6, "more"}}));
  EXPECT_THAT(ReadRecords(*reader, {5, 6}), IsOkAndHolds(Records{{5, "old+"}}));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  EXPECT_THAT(ReadRecords(*reader, {5}), StatusIs(StatusCode::kUnavailable));
}

TEST_P(UpdateContract, PinsWhileAnotherWritesAndDropsNothingPinned) {
  LARDER_ASSERT_OK(Change({}));
  {
    LARDER_ASSERT_OK_AND_ASSIGN(const Draft draft, place_.Open().Begin({}));
    LARDER_ASSERT_OK(store_.Pin("default", 1));
    EXPECT_THAT(store_.Pin("default", 3), StatusIs(StatusCode::kFailedPrecondition));
  }
  EXPECT_TRUE(place_.Open().Get("default", 1).value().pinned);
  EXPECT_THAT(store_.Drop("default", 1),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("pinned")));
  LARDER_ASSERT_OK(store_.Pin("default", 2));
  LARDER_EXPECT_OK(store_.Drop("default", 1));
  EXPECT_THAT(store_.Drop("default", 2), StatusIs(StatusCode::kFailedPrecondition));
  LARDER_EXPECT_OK(store_.Unpin("default"));
  LARDER_EXPECT_OK(store_.Unpin("unused"));
  LARDER_EXPECT_OK(store_.Drop("default", 2));
}

// Not on a cluster, where each change waits for the replicas.
using ManyUpdatesContract = UpdateContract;

INSTANTIATE_TEST_SUITE_P(All, ManyUpdatesContract,
                         ::testing::Values(ServerKind::kRocksDb, ServerKind::kValkey),
                         ::testing::PrintToStringParamName());

TEST_P(ManyUpdatesContract, KeepsChainsShortAndStillKnowsEachUpdatesOwnIds) {
  Generation last = first_;
  int64_t stored = 0;
  for (int64_t id = 100; id < 112; ++id) {
    LARDER_ASSERT_OK_AND_ASSIGN(const Generation child, Change({{id, "four"}}));
    EXPECT_LE(child.layer_count(), 4);
    stored += child.table_layers[0].stored_rows;
    EXPECT_THAT(ChangedIds(store_, last, child, 1).value()[1], Optional(ElementsAre(id)));
    last = child;
  }
  EXPECT_LE(stored, 3 * 12);
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation whole, Compact(store_, "default", 0));
  EXPECT_EQ(whole.kind(), Generation::Kind::kCompaction);
  EXPECT_EQ(whole.spec.tables[1].rows, 14);
  EXPECT_THAT(ChangedIds(store_, last, whole, 0).value()[1], Optional(IsEmpty()));
  EXPECT_THAT(Compact(store_, "default", 0), IsOkAndHolds(whole));
}

TEST_P(ManyUpdatesContract, LetsOnlyOneOfAPinAndADropWin) {
  for (int round = 0; round < 5; ++round) {
    const int64_t number = Change({}).value().number;
    absl::Status dropped;
    std::thread dropper([&] { dropped = store_.Drop("default", number); });
    const absl::Status pinned = store_.Pin("default", number);
    dropper.join();
    EXPECT_NE(pinned.ok(), dropped.ok()) << pinned << dropped;
  }
}

TEST_P(ManyUpdatesContract, AlwaysShowsAPollAGenerationWhileEachReplacesTheLast) {
  const std::jthread poller([reader = place_.Open()](const std::stop_token& stop) {
    int64_t seen = 1;
    while (!stop.stop_requested()) {
      LARDER_ASSERT_OK_AND_ASSIGN(std::vector<Generation> generations, reader.List("default"));
      std::erase_if(generations, [](const Generation& each) { return !each.published; });
      ASSERT_FALSE(generations.empty());
      ASSERT_GE(generations.back().number, seen);
      seen = generations.back().number;
      // It may be dropped at any moment, which may fail the read but not change its answer.
      if (const auto tables = reader.OpenTables(generations.back()); tables.ok() && seen > 1) {
        const Records right = {{5, std::to_string(1000 + seen)}};
        ASSERT_EQ(ReadRecords(*(*tables)[1], {5}).value_or(right), right);
      }
    }
  });
  for (int64_t number = 2; number < 10; ++number) {
    LARDER_ASSERT_OK(Change({{5, std::to_string(1000 + number)}}));
    LARDER_ASSERT_OK(store_.Drop("default", number - 1));
  }
}

}  // namespace
}  // namespace larder::ps
