// What every kind of Store promises about rollbacks, and about writers that could undo each other.

#include <string>
#include <utility>
#include <vector>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/history.h"
#include "ps/store/update.h"
#include "ps/testing/changes.h"
#include "ps/testing/every_store.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

auto IsRefused(const char* words) {
  return StatusIs(StatusCode::kFailedPrecondition, HasSubstr(words));
}

std::vector<int64_t> NumbersOf(const absl::StatusOr<std::vector<Generation>>& generations) {
  std::vector<int64_t> numbers;
  for (const Generation& each : generations.value()) numbers.push_back(each.number);
  return numbers;
}

// Generation 1 has the ids 1 and 2.
class RollbackContract : public ::testing::TestWithParam<ServerKind> {
 protected:
  void SetUp() override { LARDER_ASSERT_OK(ImportRows({{1, "old1"}, {2, "old2"}})); }

  absl::StatusOr<Generation> ImportRows(Records rows, GenerationSpec spec = {}) const {
    return Import(store_, std::move(spec), {SourceOf(schema_, {std::move(rows)})});
  }

  absl::StatusOr<Generation> Change(int64_t parent, Records upserts,
                                    std::vector<int64_t> deletes = {}) const {
    return Update(store_, {.parent = parent,
                           .tables = {ChangesOf("t", std::move(upserts), std::move(deletes))}});
  }

  absl::StatusOr<Generation> Rebase(int64_t base, Records upserts,
                                    std::vector<int64_t> earlier_versions = {}) const {
    return Update(store_, {.parent = base,
                           .tables = {ChangesOf("t", std::move(upserts))},
                           .rebase = true,
                           .earlier_versions = std::move(earlier_versions)});
  }

  // Publishes an update for the weights "model".
  absl::StatusOr<Generation> ChangeForModel(int64_t parent, Records upserts) const {
    return Update(
        store_,
        {.parent = parent, .fingerprint = "model", .tables = {ChangesOf("t", std::move(upserts))}});
  }

  // Publishes changes for new weights, as training does.
  absl::StatusOr<Generation> Train(int64_t base, Records upserts) const {
    return Update(store_, {.parent = base,
                           .fingerprint = "trained",
                           .notes = {{kOwnRowsOnlyNote, "true"}},
                           .tables = {ChangesOf("t", std::move(upserts))},
                           .rebase = true});
  }

  // Publishes a bad update of `good`, and pins `good`.
  void RollBackTo(int64_t good) const {
    LARDER_ASSERT_OK(Change(good, {{1, "bad!"}}));
    LARDER_ASSERT_OK(store_.Pin("default", good));
  }

  // What a reader gets.
  Records Served() const {
    const auto tables = store_.OpenTables(PinnedOrNewest(store_, "default").value()).value();
    return ScanRecords(*tables[0]).value();
  }

  const TableSchema schema_{.name = "t", .rows = 2, .width = 1, .keyed = true};
  const TestStore place_{GetParam()};
  const Store store_ = place_.Open();
};

INSTANTIATE_TEST_SUITE_P(All, RollbackContract,
                         ::testing::Values(ServerKind::kRocksDb, ServerKind::kValkey),
                         ::testing::PrintToStringParamName());

TEST_P(RollbackContract, AnUpdateUnderAPinNamesItsParent) {
  RollBackTo(1);
  EXPECT_THAT(Change(0, {{2, "new2"}}), IsRefused("--generation=1 leaves them out"));
  LARDER_ASSERT_OK(Change(1, {{2, "new2"}}));
  // The pin does not roll back what was published under it.
  EXPECT_THAT(Change(1, {{3, "new3"}}), IsRefused("would undo the later default/3;"));
  EXPECT_THAT(Compact(store_, "default", 0), IsRefused("would undo the later default/3;"));
  LARDER_ASSERT_OK(Change(3, {{3, "new3"}}));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "new2"}, {3, "new3"}}));
}

TEST_P(RollbackContract, ANamedParentLeavesOutNoLaterChange) {
  LARDER_ASSERT_OK(Change(0, {}, {1}));
  EXPECT_THAT(Change(1, {{2, "new2"}}), IsRefused("build on default/2"));
  LARDER_ASSERT_OK(Compact(store_, "default", 0));
  // A compaction is no change, and neither are the rows of other weights.
  LARDER_ASSERT_OK(ImportRows({}, {.fingerprint = "other"}));
  LARDER_ASSERT_OK(Change(2, {{2, "new2"}}));
  EXPECT_EQ(Served(), (Records{{2, "new2"}}));
}

TEST_P(RollbackContract, CompactsThePinnedGenerationOnce) {
  LARDER_ASSERT_OK(Change(0, {{2, "new2"}}));
  RollBackTo(2);
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation whole, Compact(store_, "default", 0));
  EXPECT_EQ(whole.parent, 2);
  EXPECT_THAT(Compact(store_, "default", 0), IsOkAndHolds(whole));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "new2"}}));
}

TEST_P(RollbackContract, ADropSendsNoReaderBackToWhatWasRolledBack) {
  RollBackTo(1);
  LARDER_ASSERT_OK(Change(1, {{2, "new2"}}));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  LARDER_ASSERT_OK(ImportRows({{7, "next"}}));
  EXPECT_THAT(NumbersOf(SupersededGenerations(store_, "default", 3)), IsEmpty());
  EXPECT_THAT(NumbersOf(SupersededGenerations(store_, "default", 2)), ElementsAre(1, 2));
  LARDER_ASSERT_OK(store_.Drop("default", 3));
  EXPECT_THAT(store_.Drop("default", 4), IsRefused("default/2, which was rolled back"));
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  EXPECT_THAT(store_.Drop("default", 4), IsRefused("default/2, which was rolled back"));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_ASSERT_OK(store_.Drop("default", 4));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "old2"}}));
}

TEST_P(RollbackContract, UnpinningServesNoRowsOfADroppedUpdateUnasked) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation bad, Change(0, {{1, "bad!"}}));
  LARDER_ASSERT_OK(Change(0, {{2, "new2"}}));
  LARDER_ASSERT_OK(Compact(store_, "default", 0));
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  EXPECT_THAT(NumbersOf(SupersededGenerations(store_, "default", 1)), IsEmpty());
  EXPECT_THAT(NumbersOf(DescendantsOf(store_, bad)), ElementsAre(3, 4));
  LARDER_ASSERT_OK(store_.Drop("default", 3));
  EXPECT_THAT(NumbersOf(DescendantsOf(store_, bad)), ElementsAre(4));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  EXPECT_THAT(store_.Unpin("default"), IsRefused("default/4, which carries the rows of the drop"));
  EXPECT_EQ(Served().at(1), "old1");
  LARDER_ASSERT_OK(store_.Pin("default", 4));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_EQ(Served().at(1), "bad!");
}

TEST_P(RollbackContract, ASecondPinOnOneGenerationRollsBackWhatCameUnderTheFirst) {
  RollBackTo(1);
  LARDER_ASSERT_OK(Change(1, {{2, "bad!"}}));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  EXPECT_THAT(Rebase(3, {{1, "new1"}}), IsRefused("default/3, which was rolled back"));
  LARDER_ASSERT_OK(ImportRows({{7, "next"}}));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_THAT(store_.Drop("default", 4), IsRefused("default/3, which was rolled back"));
}

TEST_P(RollbackContract, PinningBackRollsBackWhatWasStagedUnderTheFirstPin) {
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  LARDER_ASSERT_OK(Change(0, {{1, "bad!"}}));
  EXPECT_THAT(Change(0, {}), IsRefused("leaves them out once that is pinned again"));
  EXPECT_THAT(Change(1, {}), IsRefused("by pinning default/1 again"));
  LARDER_ASSERT_OK(store_.Pin("default", 2));
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  EXPECT_THAT(Rebase(2, {{3, "mine"}}), IsRefused("default/2, which was rolled back"));
  LARDER_ASSERT_OK(Change(1, {{2, "bad!"}}));
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  LARDER_ASSERT_OK(Change(1, {{2, "new2"}}));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_THAT(NumbersOf(SupersededGenerations(store_, "default", 2)), IsEmpty());
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "new2"}}));
}

TEST_P(RollbackContract, RefusesAPinThatAModelWithRowsOfItsOwnWouldPassOver) {
  LARDER_ASSERT_OK(ChangeForModel(0, {{1, "bad!"}}));
  EXPECT_THAT(store_.Pin("default", 1), IsRefused("would not hold the readers of default/2,"));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_ASSERT_OK(store_.Pin("default", 1));
  LARDER_ASSERT_OK(ChangeForModel(0, {{2, "new2"}}));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "new2"}}));
}

TEST_P(RollbackContract, AChildWithAnotherOwnerKeepsTheRollback) {
  RollBackTo(1);
  LARDER_ASSERT_OK(ChangeForModel(1, {{2, "new2"}}));
  EXPECT_THAT(store_.Unpin("default"), IsRefused("default/2, which was rolled back"));
  EXPECT_THAT(store_.Drop("default", 3), IsRefused("default/2, which was rolled back"));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  LARDER_ASSERT_OK(store_.Drop("default", 3));
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "old2"}}));
}

TEST_P(RollbackContract, TrainedWeightsStopAPinOnlyIfTheyCarryWhatItRollsBack) {
  LARDER_ASSERT_OK(Train(1, {{2, "mine"}}));
  RollBackTo(1);
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  ASSERT_EQ(Train(1, {{2, "mine"}}).value().parent, 3);
  EXPECT_THAT(store_.Pin("default", 1), IsRefused("would not hold the readers of default/4,"));
  LARDER_ASSERT_OK(store_.Drop("default", 3));
  EXPECT_THAT(store_.Pin("default", 1), IsRefused("would not hold the readers of default/4,"));
  LARDER_ASSERT_OK(store_.Drop("default", 4));
  LARDER_EXPECT_OK(store_.Pin("default", 1));
}

TEST_P(RollbackContract, TrainedWeightsLeaveTheDefaultParentAsItWas) {
  LARDER_ASSERT_OK(Train(1, {{2, "mine"}}));
  EXPECT_EQ(Change(0, {}).value().parent, 1);
  EXPECT_EQ(Update(store_, {.fingerprint = "trained"}).value().parent, 2);
  EXPECT_EQ(Change(0, {}).value().parent, 3);
  EXPECT_EQ(ChangeForModel(0, {}).value().parent, 5);
  EXPECT_EQ(ChangeForModel(0, {}).value().parent, 6);
  // The model has left the rows without weights, and would miss this.
  EXPECT_THAT(Change(0, {}), IsRefused("for different weights"));
}

TEST_P(RollbackContract, RebasesFromADroppedGenerationOntoOneThatHasItsRows) {
  LARDER_ASSERT_OK(Change(0, {{2, "new2"}}));
  LARDER_ASSERT_OK(store_.Drop("default", 1));
  EXPECT_THAT(Rebase(1, {{2, "mine"}}), IsRefused("id 2 "));
  EXPECT_EQ(Rebase(1, {{1, "mine"}}).value().parent, 2);
  EXPECT_EQ(Served(), (Records{{1, "mine"}, {2, "new2"}}));
  LARDER_ASSERT_OK(ImportRows({}));
  EXPECT_THAT(Rebase(1, {{3, "mine"}}), IsRefused("default/1, which was dropped;"));
  for (const int64_t number : {2, 4}) LARDER_ASSERT_OK(store_.Drop("default", number));
  EXPECT_THAT(Rebase(1, {{3, "mine"}}), IsRefused("whose rows are gone"));
}

TEST_P(RollbackContract, WorkThatWasRolledBackIsNotPublishedAgain) {
  RollBackTo(1);
  LARDER_ASSERT_OK(Change(1, {{2, "new2"}}));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_THAT(Rebase(1, {{1, "bad!"}}, {2}), IsRefused("default/2, which was rolled back"));
}

TEST_P(RollbackContract, APinForOneModelEndsNoRollbackOfAnother) {
  RollBackTo(1);
  LARDER_ASSERT_OK(ImportRows({}, {.fingerprint = "other"}));
  EXPECT_THAT(store_.Pin("default", 3), IsRefused("readers of default/1 would move to default/2"));
  EXPECT_EQ(Update(store_, {.fingerprint = "other"}).value().parent, 3);
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  LARDER_EXPECT_OK(store_.Pin("default", 3));
}

TEST_P(RollbackContract, TellsWeightsWithOneFingerprintApartByTheirDigests) {
  for (const char* digest : {"a", "b"})
    LARDER_ASSERT_OK(ImportRows({}, {.fingerprint = "f", .notes = {{kWeightsDigestNote, digest}}}));
  EXPECT_THAT(NumbersOf(SupersededGenerations(store_, "default", 1)), IsEmpty());
  EXPECT_THAT(Change(0, {}), IsRefused("for different weights"));
  EXPECT_EQ(
      Update(store_, {.fingerprint = "f", .notes = {{kWeightsDigestNote, "a"}}}).value().parent, 2);
}

TEST_P(RollbackContract, AnImportLeavesOutNoTableUnasked) {
  const auto source = [](const char* name) { return SourceOf({.name = name, .keyed = true}, {}); };
  LARDER_ASSERT_OK(Import(store_, {}, {source("t"), source("u")}));
  EXPECT_THAT(Import(store_, {}, {source("t")}), IsRefused("lacks 'u' of default/2"));
  EXPECT_THAT(Import(store_, {}, {source("u"), source("v")}), IsRefused("lacks 't' of default/2"));
  LARDER_EXPECT_OK(Import(store_, {}, {source("v")}));
  LARDER_EXPECT_OK(Import(store_, {.fingerprint = "other"}, {source("t")}));
  LARDER_EXPECT_OK(Import(store_, {}, {source("t")}, nullptr, MissingTables::kAllow));
}

TEST_P(RollbackContract, RebasesChangesOnlyIfTheirRowsAreUntouched) {
  LARDER_ASSERT_OK(Change(0, {{3, "new3"}}, {2}));
  LARDER_ASSERT_OK(Compact(store_, "default", 0));
  LARDER_ASSERT_OK(Change(0, {{4, "new4"}}));
  LARDER_ASSERT_OK(store_.Drop("default", 2));
  EXPECT_THAT(Rebase(1, {{1, "mine"}, {2, "mine"}}), IsRefused("id 2 of table 't'"));
  EXPECT_THAT(Rebase(1, {{3, "mine"}}), IsRefused("id 3 of table 't'"));
  EXPECT_THAT(Update(store_, {.parent = 1, .tables = {ChangesOf("t", {}, {4})}, .rebase = true}),
              IsRefused("id 4 of table 't'"));
  EXPECT_THAT(NumbersOf(store_.List()), ElementsAre(1, 3, 4));

  LARDER_ASSERT_OK_AND_ASSIGN(const Generation child, Rebase(1, {{1, "mine"}, {5, "mine"}}));
  EXPECT_EQ(child.parent, 4);
  EXPECT_EQ(BaseOf(child), 1);
  EXPECT_EQ(Served(), (Records{{1, "mine"}, {3, "new3"}, {4, "new4"}, {5, "mine"}}));
  EXPECT_EQ(BaseOf(Change(0, {}).value()), child.number);
}

TEST_P(RollbackContract, RebasedChangesOverwriteOnlyTheirOwnEarlierVersion) {
  // With this many layers beneath it, the first version is folded.
  for (int64_t id = 10; id < 14; ++id) LARDER_ASSERT_OK(Change(0, {{id, "them"}}));
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation first, Rebase(1, {{1, "one."}}));
  ASSERT_EQ(first.layer_count(), 1);
  LARDER_ASSERT_OK(Change(0, {{2, "them"}}));
  EXPECT_THAT(Rebase(1, {{1, "two."}}), IsRefused("id 1 "));
  EXPECT_THAT(Rebase(1, {{1, "two."}, {10, "two."}}, {first.number}), IsRefused("id 10 "));
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation second, Rebase(1, {{1, "two."}}, {first.number}));
  EXPECT_EQ(Served().at(1), "two.");
  EXPECT_EQ(Served().at(2), "them");
  LARDER_ASSERT_OK(Change(0, {{1, "old1"}}));
  EXPECT_THAT(Rebase(1, {{1, "more"}}, {first.number, second.number}), IsRefused("id 1 "));
}

TEST_P(RollbackContract, RebasesNeitherOntoAnImportNorAcrossARollback) {
  RollBackTo(1);
  EXPECT_THAT(Rebase(2, {{5, "mine"}}), IsRefused("default/2, which was rolled back"));
  EXPECT_EQ(Rebase(1, {{5, "mine"}}).value().parent, 1);
  EXPECT_THAT(Rebase(1, {{6, "more"}}), IsRefused("would undo the later default/3;"));
  LARDER_ASSERT_OK(store_.Unpin("default"));
  EXPECT_THAT(Rebase(2, {{6, "more"}}), IsRefused("default/2, which was rolled back"));
  LARDER_ASSERT_OK(Rebase(1, {{6, "more"}}));
  EXPECT_EQ(Served(), (Records{{1, "old1"}, {2, "old2"}, {5, "mine"}, {6, "more"}}));
  LARDER_ASSERT_OK(ImportRows(Served()));
  EXPECT_THAT(Rebase(4, {{7, "late"}}), IsRefused("would undo the later default/5;"));
}

}  // namespace
}  // namespace larder::ps
