// What every kind of Store promises about generations.

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/import.h"
#include "ps/store/store.h"
#include "ps/testing/every_store.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class StoreContract : public ::testing::TestWithParam<ServerKind> {
 protected:
  // The fingerprint stands for the seed of the rows.
  Generation Put(const std::string& store_namespace, uint64_t seed) const {
    return Import(store_,
                  {.store_namespace = store_namespace,
                   .fingerprint = std::to_string(seed),
                   .notes = {{"a", "b"}}},
                  {RecordsInMemory(schema_, RandomRecords(schema_, seed))})
        .value();
  }

  absl::StatusOr<Records> RowsFor(const std::string& store_namespace, uint64_t seed) const {
    const Store reader = place_.Open();
    LARDER_ASSIGN_OR_RETURN(const auto found, reader.Find(store_namespace, std::to_string(seed)));
    LARDER_ASSIGN_OR_RETURN(const auto tables, reader.OpenTables(found.front()));
    return ScanRecords(*tables.front());
  }

  const TableSchema schema_{.name = "items", .rows = 100, .width = 3};
  const TestStore place_{GetParam()};
  const Store store_ = place_.Open();
};

INSTANTIATE_TEST_SUITE_P(All, StoreContract,
                         ::testing::Values(ServerKind::kRocksDb, ServerKind::kValkey,
                                           ServerKind::kCluster),
                         ::testing::PrintToStringParamName());

TEST_P(StoreContract, KeepsEqualTableNamesApartByNamespaceAndFingerprint) {
  EXPECT_THAT(store_.List(), IsOkAndHolds(IsEmpty()));
  const std::vector<Generation> put = {Put("a", 1), Put("a", 2), Put("a", 1), Put("b", 3)};
  EXPECT_THAT(place_.Open().List(), IsOkAndHolds(put));
  EXPECT_EQ(put[3].name(), "b/1");
  EXPECT_THAT(store_.Find("a", "1"), IsOkAndHolds(ElementsAre(put[2], put[0])));
  LARDER_ASSERT_OK(store_.Pin("a", 1));
  EXPECT_EQ(store_.Find("a", "1").value().front().number, 1);
  EXPECT_THAT(RowsFor("a", 1), IsOkAndHolds(RandomRecords(schema_, 1)));
  EXPECT_THAT(RowsFor("a", 2), IsOkAndHolds(RandomRecords(schema_, 2)));
  EXPECT_THAT(RowsFor("b", 3), IsOkAndHolds(RandomRecords(schema_, 3)));
  EXPECT_THAT(RowsFor("a", 3), StatusIs(StatusCode::kNotFound, HasSubstr("b/1 is in another")));
  EXPECT_THAT(store_.Get("b", 2), StatusIs(StatusCode::kNotFound));
}

TEST_P(StoreContract, ShowsAGenerationOnlyOnceItIsWhole) {
  const Generation live = Put("a", 1);
  const TableSchema keyed{.name = "keyed", .rows = 5, .width = 1, .keyed = true};
  LARDER_ASSERT_OK_AND_ASSIGN(
      Draft draft,
      store_.Begin({.store_namespace = "a",
                    .fingerprint = "2",
                    .tables = {schema_, {.name = "keyed", .width = 1, .keyed = true}}}));
  const std::shared_ptr<RowStore> rows = draft.tables()->tables()[0];
  Records records = RandomRecords(schema_, 2);
  records.erase(7);
  LARDER_ASSERT_OK(WriteRecords(*rows, records));
  LARDER_ASSERT_OK(WriteRecords(*draft.tables()->tables()[1], RandomRecords(keyed, 0)));
  EXPECT_THAT(draft.Publish(),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("only 99 rows")));
  EXPECT_THAT(RowsFor("a", 2), StatusIs(StatusCode::kNotFound, HasSubstr("a/2 is unfinished")));
  EXPECT_THAT(store_.OpenTables(store_.Get("a", 2).value()),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("unfinished")));
  EXPECT_THAT(RowsFor("a", 1), IsOkAndHolds(RandomRecords(schema_, 1)));

  LARDER_ASSERT_OK(WriteRecords(*rows, RandomRecords(schema_, 2)));
  LARDER_ASSERT_OK(draft.Publish());
  EXPECT_EQ(store_.Get("a", 2).value().spec.tables[1], keyed);
  EXPECT_THAT(WriteRecords(*rows, RandomRecords(schema_, 3)),
              StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_THAT(draft.Discard(), StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_THAT(store_.Resume("a", 2), StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_THAT(RowsFor("a", 2), IsOkAndHolds(RandomRecords(schema_, 2)));
}

TEST_P(StoreContract, LetsEachNamespaceHaveOneWriter) {
  const Store other = place_.Open();
  {
    LARDER_ASSERT_OK_AND_ASSIGN(const Draft draft, store_.Begin({.store_namespace = "a"}));
    EXPECT_THAT(other.Begin({.store_namespace = "a"}),
                StatusIs(StatusCode::kAborted, HasSubstr("another writer")));
    EXPECT_THAT(other.Drop("a", 1), StatusIs(StatusCode::kAborted));
    LARDER_EXPECT_OK(other.Begin({.store_namespace = "b"}));
  }
  LARDER_EXPECT_OK(other.Drop("a", 1));
}

TEST_P(StoreContract, FailsTheReadersOfADroppedGenerationAndNeverReusesItsNumber) {
  const Generation first = Put("a", 1);
  LARDER_ASSERT_OK_AND_ASSIGN(const auto tables, place_.Open().OpenTables(first));
  LARDER_ASSERT_OK(store_.Drop("a", 1));
  EXPECT_THAT(store_.List(), IsOkAndHolds(IsEmpty()));
  EXPECT_THAT(store_.Drop("a", 1), StatusIs(StatusCode::kNotFound));
  EXPECT_EQ(Put("a", 2).number, 2);
  EXPECT_THAT(ReadRecords(*tables[0], {5}),
              StatusIs(StatusCode::kUnavailable, HasSubstr("dropped")));
}

TEST_P(StoreContract, LeavesNothingOfAFailedImport) {
  int64_t heard = 0;
  EXPECT_THAT(Import(store_, {}, {RecordsInMemory(schema_, RandomRecords(schema_, 1))},
                     [&](int64_t rows) {
                       heard = rows;
                       return absl::CancelledError();
                     }),
              StatusIs(StatusCode::kCancelled));
  EXPECT_EQ(heard, 100);
  for (const GenerationSpec& bad : std::vector<GenerationSpec>{{.store_namespace = ""},
                                                               {.store_namespace = ".."},
                                                               {.store_namespace = "a/b"},
                                                               {.tables = {schema_, schema_}},
                                                               {.tables = {{.rows = -1}}}}) {
    EXPECT_THAT(store_.Begin(bad), StatusIs(StatusCode::kInvalidArgument));
  }
  EXPECT_THAT(store_.List(), IsOkAndHolds(IsEmpty()));
}

}  // namespace
}  // namespace larder::ps
