// What every RowStore and every WritableTables promises.

#include <limits>
#include <random>
#include <thread>

#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/testing/every_store.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::IsEmpty;

class RowStoreContract : public ::testing::TestWithParam<TableStorage> {
 protected:
  void SetUp() override {
    schemas_ = {{.name = "plain", .rows = 300, .width = 4, .state_width = 4},
                {.name = "halves", .rows = 50, .width = 3, .type = DType::kFloat16},
                {.name = "wide", .rows = 70, .width = 5000},
                {.name = "empty", .width = 2},
                {.name = "flat", .rows = 3}};
    if (GetParam().takes_keys())
      schemas_.push_back(
          {.name = "keyed", .rows = 200, .width = 2, .keyed = true, .state_width = 2});
    for (const TableSchema& schema : schemas_)
      records_.push_back(WithoutState(schema, RandomRecords(schema, records_.size())));
    auto held = TestTables::Create(GetParam(), schemas_, records_);
    if (GetParam().kind == TableStorage::Kind::kFileDirect &&
        absl::IsFailedPrecondition(held.status()))
      GTEST_SKIP() << held.status();
    LARDER_ASSERT_OK_AND_ASSIGN(held_, std::move(held));
  }

  RowStore& table(size_t index) const { return *held_->tables()[index]; }

  // Writes a tenth of each table anew, or adds as many rows to a keyed one.
  void Change(uint64_t seed) {
    for (size_t i = 0; i < schemas_.size(); ++i) {
      TableSchema part = schemas_[i];
      part.rows /= 10;
      const Records changes = RandomRecords(part, seed);
      LARDER_ASSERT_OK(WriteRecords(table(i), changes));
      for (const auto& [id, record] : changes) records_[i][id] = record;
    }
  }

  void ExpectRecords() const {
    for (size_t i = 0; i < schemas_.size(); ++i) {
      SCOPED_TRACE(schemas_[i].name);
      LARDER_ASSERT_OK_AND_ASSIGN(const Records read, ReadRecords(table(i), IdsOf(records_[i])));
      LARDER_ASSERT_OK_AND_ASSIGN(const Records scanned, ScanRecords(table(i)));
      EXPECT_TRUE(read == records_[i]);
      EXPECT_TRUE(scanned == records_[i]);
    }
  }

  std::vector<TableSchema> schemas_;
  std::vector<Records> records_;
  std::unique_ptr<TestTables> held_;
};

INSTANTIATE_TEST_SUITE_P(All, RowStoreContract, ::testing::ValuesIn(EveryStorage()),
                         ::testing::PrintToStringParamName());

TEST_P(RowStoreContract, ReadsAndScansExactlyItsRecords) {
  ExpectRecords();
  for (size_t i = 0; i < schemas_.size(); ++i) {
    EXPECT_EQ(table(i).schema(), schemas_[i]);
    LARDER_EXPECT_OK(table(i).CheckUnchanged());
    EXPECT_THAT(ReadRecords(table(i), {}), IsOkAndHolds(IsEmpty()));
    EXPECT_THAT(ReadRecords(table(i), {-1, schemas_[i].rows, int64_t{1} << 62}),
                IsOkAndHolds(IsEmpty()));
    if (schemas_[i].rows == 0) continue;
    EXPECT_THAT(table(i).Scan([](absl::Span<const RowRef>) { return absl::CancelledError(); }),
                StatusIs(StatusCode::kCancelled));
  }
}

TEST_P(RowStoreContract, GivesThreadsRepeatedAndAbsentIdsInAnyOrder) {
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 3; ++seed) {
    threads.emplace_back([this, seed] {
      std::mt19937 random(seed);
      for (const size_t count : {1, 3, 40, 1500}) {
        std::vector<int64_t> ids(count);
        Records expected;
        for (int64_t& id : ids) {
          id = static_cast<int64_t>(random() % 320) - 10;
          if (records_[0].contains(id)) expected[id] = records_[0].at(id);
        }
        EXPECT_THAT(ReadRecords(table(0), ids), IsOkAndHolds(expected));
      }
    });
  }
}

TEST_P(RowStoreContract, WritesIfItSaysSo) {
  ASSERT_EQ(table(0).writable(), GetParam().writes());
  const Records outside = {{300, records_[0][0]}};
  EXPECT_THAT(
      WriteRecords(table(0), outside),
      StatusIs(table(0).writable() ? StatusCode::kOutOfRange : StatusCode::kFailedPrecondition));
  if (table(0).writable()) Change(100);
  ExpectRecords();
}

using WritableTablesContract = RowStoreContract;

INSTANTIATE_TEST_SUITE_P(All, WritableTablesContract, ::testing::ValuesIn(WritableStorages()),
                         ::testing::PrintToStringParamName());

TEST_P(WritableTablesContract, KeepsAFlushForTheNextWriterAndRefusesASecond) {
  EXPECT_THAT(held_->writable()->ReadState(), IsOkAndHolds(""));
  Change(100);
  const std::string state("with\0zero", 9);
  LARDER_ASSERT_OK(held_->writable()->Flush(state));
  EXPECT_THAT(held_->OpenAgain(), StatusIs(StatusCode::kAborted));
  LARDER_ASSERT_OK(held_->Reopen());
  EXPECT_THAT(held_->writable()->ReadState(), IsOkAndHolds(state));
  ExpectRecords();
}

TEST_P(WritableTablesContract, RestoresExactlyTheCheckpointIfItKeepsOne) {
  EXPECT_FALSE(held_->writable()->has_checkpoint());
  if (!held_->writable()->supports_checkpoints()) {
    EXPECT_THAT(held_->writable()->Checkpoint(""), StatusIs(StatusCode::kUnimplemented));
    EXPECT_THAT(held_->writable()->Restore(), StatusIs(StatusCode::kUnimplemented));
    return;
  }
  EXPECT_THAT(held_->writable()->Restore(), StatusIs(StatusCode::kNotFound));
  LARDER_ASSERT_OK(held_->writable()->Checkpoint("first"));
  Change(100);
  LARDER_ASSERT_OK(held_->writable()->Checkpoint("second"));
  const std::vector<Records> second = records_;
  for (const bool reopen : {false, true}) {
    Change(101);
    LARDER_ASSERT_OK(held_->writable()->Flush("later"));
    if (reopen) {
      LARDER_ASSERT_OK(held_->Reopen());
    }
    Change(102);
    LARDER_ASSERT_OK(held_->writable()->Restore());
    records_ = second;
    ExpectRecords();
    EXPECT_THAT(held_->writable()->ReadState(), IsOkAndHolds("second"));
  }
}

}  // namespace
}  // namespace larder::ps
