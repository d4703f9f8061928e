// The flat files, with limits so small that a few thousand rows meet every path.

#include <array>
#include <cerrno>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>

#include "base/file.h"
#include "base/file_faults.h"
#include "base/numbers/hash.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/flat/crc32c.h"
#include "ps/store/flat/flat_tables.h"
#include "ps/testing/records.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using Mode = FlatOptions::Mode;

TEST(Crc32c, GivesTheStandardChecksumOnEveryCpu) {
  EXPECT_EQ(Crc32c(0, "123456789", 9), 0xe3069283);
  std::array<uint8_t, 40> bytes;
  std::iota(bytes.begin(), bytes.end(), 230);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_EQ(Crc32c(7, &bytes[1], size), PortableCrc32c(7, &bytes[1], size));
}

class FlatTest : public ::testing::Test {
 protected:
  static FlatOptions Small(Mode mode, int64_t index_bytes = 4000) {
    return {.mode = mode, .recent_ids = 150, .index_bytes = index_bytes, .garbage_bytes = 2000};
  }

  void Create(const FlatOptions& options) {
    tables_ = FlatTables::Create(folder_.path(), schemas_, options).value();
  }

  absl::Status Open(const FlatOptions& options) {
    tables_.reset();
    LARDER_ASSIGN_OR_RETURN(tables_, FlatTables::Open(folder_.path(), schemas_, options));
    return absl::OkStatus();
  }

  absl::Status Write(size_t table, Records records) {
    std::vector<RowRef> rows;
    for (auto& [id, record] : records)
      rows.push_back({id, reinterpret_cast<std::byte*>(record.data())});
    return tables_->Write(table, rows);
  }

  int64_t IdOf(size_t table, uint64_t number) const {
    return static_cast<int64_t>(schemas_[table].keyed ? Mix(number) : number);
  }

  Records SomeRecords(size_t table, size_t count, uint64_t among, std::mt19937_64& random) const {
    Records records;
    for (size_t i = 0; i < count; ++i) {
      records[IdOf(table, random() % among)] =
          std::to_string(random() | uint64_t{1} << 63).substr(4, schemas_[table].record_size());
    }
    return records;
  }

  // Looks up every id that a test can write, in no order.
  absl::StatusOr<Records> ReadAll(size_t table) const {
    std::vector<int64_t> ids;
    for (uint64_t i = 0; i < kRows + 3; ++i) ids.push_back(IdOf(table, i * 7 % (kRows + 3)));
    return ReadRecords(*tables_->Snapshot(table), ids);
  }

  void Expect(const std::array<Records, 2>& expected) const {
    for (const size_t i : {0, 1}) {
      EXPECT_TRUE(ReadAll(i).value() == expected[i]) << i;
      EXPECT_TRUE(ScanRecords(*tables_->Snapshot(i)).value() == expected[i]) << i;
    }
  }

  int64_t FolderBytes() const {
    int64_t bytes = 0;
    for (const std::string& name : folder_.List())
      bytes += static_cast<int64_t>(std::filesystem::file_size(folder_.PathOf(name)));
    return bytes;
  }

  static constexpr int64_t kRows = 1500;
  const TempFolder folder_;
  const std::vector<TableSchema> schemas_ = {{.name = "dense", .rows = kRows, .width = 3},
                                             {.name = "keyed", .width = 2, .keyed = true}};
  std::unique_ptr<FlatTables> tables_;
};

// The first ids are 0, 1, 2 and so on, so the table starts with numbered records.
TEST_F(FlatTest, ErasedIdsStayErasedAndTakeNoSpaceInTheEnd) {
  constexpr int64_t kIdsPerStep = 40;
  constexpr int64_t kStepsKept = 5;
  Create(Small(Mode::kWrite));
  Records now;
  for (int64_t step = 0; step < 300; ++step) {
    Records added;
    std::vector<int64_t> stale;
    for (int64_t id = step * kIdsPerStep; id < (step + 1) * kIdsPerStep; ++id) {
      added[id] = now[id] = std::to_string(10'000'000 + id);
      stale.push_back(id - kStepsKept * kIdsPerStep);
    }
    if (step % 7 == 6) added[step] = now[step] = "returned";
    if (step % 7 == 3) stale.push_back(step - 4);
    LARDER_ASSERT_OK(Write(1, added));
    if (step < kStepsKept) continue;
    LARDER_ASSERT_OK(tables_->Erase(1, stale));
    for (const int64_t id : stale) now.erase(id);
    ASSERT_TRUE(ReadRecords(*tables_->Snapshot(1), stale).value().empty()) << step;
    if (step % 20 == 0) {
      LARDER_ASSERT_OK(tables_->Flush(""));
      LARDER_ASSERT_OK(Open(Small(Mode::kWrite)));
      EXPECT_LT(FolderBytes(), 80'000) << step;
    }
    ASSERT_TRUE(ScanRecords(*tables_->Snapshot(1)).value() == now) << step;
  }
  EXPECT_THAT(tables_->CountRows(1), IsOkAndHolds(std::ssize(now)));
  LARDER_ASSERT_OK(tables_->Erase(1, IdsOf(now)));
  LARDER_ASSERT_OK(tables_->Seal());
  LARDER_ASSERT_OK(Open(Small(Mode::kRead)));
  EXPECT_THAT(tables_->CountRows(1), IsOkAndHolds(0));
}

TEST_F(FlatTest, AgreesWithAMapThroughRandomStepsAndFaults) {
  std::mt19937_64 random(1);
  FlatOptions options = Small(Mode::kWrite);
  options.groups = 2;
  Create(options);
  std::array<Records, 2> now = {RandomRecords({.rows = 700, .width = 3}, 1), {}};
  LARDER_ASSERT_OK(Write(0, now[0]));
  LARDER_ASSERT_OK(tables_->Flush(""));
  std::array<Records, 2> flushed = now;
  std::string state;
  int faults = 0;
  for (int step = 0; step < 400; ++step) {
    SCOPED_TRACE(step);
    const size_t table = random() % 2;
    const Records records = SomeRecords(table, random() % 200, kRows, random);
    if (const uint64_t failing = random() % 12; failing < 3) {
      uint64_t calls = 0;
      const ScopedFileFaults full([&](FileOperation operation, std::string_view) {
        return operation == FileOperation::kWrite && calls++ >= failing ? ENOSPC : 0;
      });
      const absl::Status status = Write(table, records);
      ASSERT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
      faults += status.ok() ? 0 : 1;
    }
    LARDER_ASSERT_OK(Write(table, records));
    for (const auto& [id, record] : records) now[table][id] = record;
    switch (random() % 40) {
      case 0:
        state = std::to_string(step);
        LARDER_ASSERT_OK(tables_->Flush(state));
        flushed = now;
        break;
      case 1:
        LARDER_ASSERT_OK(tables_->Seal());
        flushed = now;
        break;
      case 2:
        LARDER_ASSERT_OK(Open(Small(Mode::kRead)));
        Expect(now = flushed);
        LARDER_ASSERT_OK(Open(Small(Mode::kWrite, std::array{0, 4000, 1 << 20}[random() % 3])));
        EXPECT_THAT(tables_->ReadState(), IsOkAndHolds(state));
        break;
      case 3:
        EXPECT_THAT(tables_->CountRows(table), IsOkAndHolds(now[table].size()));
        break;
      case 4:
      case 5:
        Expect(now);
    }
  }
  EXPECT_GT(faults, 20);
  LARDER_ASSERT_OK(tables_->Flush(""));
  EXPECT_LT(FolderBytes(), 4 * 2 * kRows * 36) << "garbage stays";
}

TEST_F(FlatTest, FlushesToANewFileOnceASyncHasFailed) {
  std::mt19937_64 random(3);
  Create(Small(Mode::kWrite));
  LARDER_ASSERT_OK(tables_->Flush(""));
  const std::array<Records, 2> all = {SomeRecords(0, 50, kRows, random),
                                      SomeRecords(1, 50, kRows, random)};
  for (const size_t i : {0, 1}) LARDER_ASSERT_OK(Write(i, all[i]));
  {
    const ScopedFileFaults full([](FileOperation operation, std::string_view) {
      return operation == FileOperation::kSync ? ENOSPC : 0;
    });
    EXPECT_THAT(tables_->Flush(""), StatusIs(StatusCode::kResourceExhausted));
  }
  LARDER_ASSERT_OK(tables_->Flush(""));
  EXPECT_THAT(folder_.List(), ::testing::UnorderedElementsAre("head", "rows-0-2"));
  LARDER_ASSERT_OK(Open(Small(Mode::kRead)));
  Expect(all);
}

TEST_F(FlatTest, CountsAReplacedRowOfADenseTableAsGarbage) {
  const TableSchema wide{.name = "wide", .rows = 100, .width = 256};
  tables_ = FlatTables::Create(folder_.path(), {wide}, Small(Mode::kWrite)).value();
  for (int pass = 0; pass < 6; ++pass) {
    for (const auto& [id, record] : RandomRecords(wide, pass)) {
      LARDER_ASSERT_OK(Write(0, {{id, record}}));
      ASSERT_LT(FolderBytes(), wide.byte_size() * 5 / 2);
    }
  }
}

TEST_F(FlatTest, LoadsKeysInAnyOrderWithoutGarbage) {
  Create({.mode = Mode::kLoad, .recent_ids = 1});  // Enough runs for a merge on the way.
  std::array<Records, 2> all = {RandomRecords(schemas_[0], 1), {}};
  LARDER_ASSERT_OK(Write(0, all[0]));
  for (int64_t i = 0; i < kRows; ++i) {
    const std::string record = all[1][IdOf(1, i)] = all[0][i].substr(4);
    LARDER_ASSERT_OK(Write(1, {{IdOf(1, i), record}}));
  }
  EXPECT_THAT(tables_->CountRows(1), IsOkAndHolds(kRows));
  LARDER_ASSERT_OK(tables_->Seal());
  EXPECT_LT(FolderBytes(), kRows * (12 + 4) + kRows * (8 + 8 + 4 + 18));
  for (const int64_t index_bytes : {0, 200, 4000, 1 << 20}) {
    LARDER_ASSERT_OK(Open(Small(Mode::kRead, index_bytes)));
    Expect(all);
  }
}

TEST_F(FlatTest, TurnsAnyDamageIntoDataLoss) {
  std::mt19937_64 random(2);
  Create(Small(Mode::kLoad));
  const std::array<Records, 2> all = {RandomRecords({.rows = 9, .width = 3}, 1),
                                      SomeRecords(1, 40, kRows, random)};
  for (const size_t i : {0, 1}) LARDER_ASSERT_OK(Write(i, all[i]));
  LARDER_ASSERT_OK(tables_->Flush("state"));
  const auto check = [&] {
    LARDER_RETURN_IF_ERROR(Open(Small(Mode::kRead, 0)));
    for (const size_t i : {0, 1}) {
      LARDER_ASSIGN_OR_RETURN(const Records read,
                              ReadRecords(*tables_->Snapshot(i), IdsOf(all[i])));
      EXPECT_EQ(read, all[i]);
      LARDER_ASSIGN_OR_RETURN(const Records scanned, ScanRecords(*tables_->Snapshot(i)));
      EXPECT_EQ(scanned, all[i]);
    }
    return tables_->ReadState().status();
  };
  for (const std::string& name : folder_.List()) {
    SCOPED_TRACE(name);
    const std::string bytes = ReadFile(folder_.PathOf(name)).value();
    std::vector<std::string> damaged = {bytes.substr(1), std::string(bytes.size(), '\0')};
    // Two intact records change places.
    if (bytes.size() > 32)
      damaged.push_back(bytes.substr(16, 16) + bytes.substr(0, 16) + bytes.substr(32));
    for (size_t i = 0; i < bytes.size(); i += 7) damaged.emplace_back(bytes)[i] ^= 1;
    for (const std::string& each : damaged) {
      std::filesystem::remove(folder_.PathOf(name));
      folder_.Write(name, each);
      ASSERT_THAT(check(), StatusIs(StatusCode::kDataLoss));
    }
    std::filesystem::remove(folder_.PathOf(name));
    EXPECT_THAT(check(), StatusIs(StatusCode::kDataLoss));
    folder_.Write(name, bytes);
    LARDER_EXPECT_OK(check());
  }
}

// The parameter says whether to use direct I/O.
class FlatThreadsTest : public FlatTest, public ::testing::WithParamInterface<bool> {};

INSTANTIATE_TEST_SUITE_P(All, FlatThreadsTest, ::testing::Bool());

TEST_P(FlatThreadsTest, ReadAndWriteWhileGarbageIsCollected) {
  FlatOptions options = Small(Mode::kWrite);
  options.direct_io = GetParam();
  auto created = FlatTables::Create(folder_.path(), schemas_, options);
  if (GetParam() && absl::IsFailedPrecondition(created.status())) GTEST_SKIP() << created.status();
  LARDER_ASSERT_OK_AND_ASSIGN(tables_, std::move(created));
  std::array<Records, 4> written;
  {
    std::vector<std::jthread> threads;
    for (size_t thread = 0; thread < written.size(); ++thread) {
      threads.emplace_back([&, thread] {
        std::mt19937_64 random(thread);
        const size_t table = thread % 2;
        Records& own = written[thread];
        for (int step = 0; step < 60; ++step) {
          Records records = SomeRecords(table, 60, 200, random);
          std::erase_if(records,
                        [&](const auto& each) { return (each.first & 1) == (thread > 1); });
          LARDER_ASSERT_OK(Write(table, records));
          for (const auto& [id, record] : records) own[id] = record;
          ASSERT_TRUE(ReadRecords(*tables_->Snapshot(table), IdsOf(own)).value() == own);
        }
      });
    }
  }
  for (const size_t i : {0, 1}) written[i].merge(written[i + 2]);
  Expect({written[0], written[1]});
  EXPECT_THAT(folder_.List(), ::testing::ElementsAre(::testing::Ne("rows-0-1")));
}

}  // namespace
}  // namespace larder::ps
