// Stores in each format, which every later version must read and go on with. The files in testdata
// never change. For a new format, add those that WritesWhatItReads leaves among the test's outputs.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/history.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/store/update.h"
#include "ps/store/valkey/backend.h"
#include "ps/testing/changes.h"
#include "ps/testing/valkey_server.h"

namespace larder::ps {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::Optional;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

Store Open(const std::string& uri) {
  return Store::Open(uri, {RocksDbBackend(), ValkeyBackend()},
                     {.create = true, .timeout = std::chrono::seconds(60)})
      .value();
}

// Four bytes a row, in a format that needs stored format 3.
const TableSchema kUsers = {.name = "users", .rows = 2, .width = 2, .type = DType::kBfloat16};

// An import and five updates, of which the last is folded. 2 is dropped but needed, and 3 pinned.
void WriteHistory(const Store& store) {
  const TableSchema items{"items", 3, 1, DType::kFloat16, /*keyed=*/true, /*state_width=*/1};
  CHECK_OK(Import(store,
                  {.store_namespace = "prod", .fingerprint = "abc", .notes = {{"key", "value"}}},
                  {SourceOf(kUsers, {{{0, "ann."}, {1, "bob."}}}),
                   SourceOf(items, {{{kLowest, "lowest"}, {-1, "minus1"}, {258, "plus-a"}}})})
               .status());
  for (const TableChanges& changes :
       {ChangesOf("items", {{258, "plus-b"}}, {-1}), ChangesOf("users", {{1, "cyd."}}),
        ChangesOf("items", {{7, "seven1"}}), ChangesOf("items", {{7, "seven2"}}),
        ChangesOf("items", {}, {kLowest})}) {
    CHECK_OK(Update(store, {.store_namespace = "prod", .tables = {changes}}).status());
  }
  CHECK_OK(store.Drop("prod", 2));
  CHECK_OK(store.Pin("prod", 3));
}

void ExpectRows(const Store& store, int64_t number, const Records& users, const Records& items) {
  SCOPED_TRACE(number);
  LARDER_ASSERT_OK_AND_ASSIGN(const Generation generation, store.Get("prod", number));
  EXPECT_EQ(generation.pinned, number == 3);
  EXPECT_EQ(generation.spec.fingerprint, "abc");
  EXPECT_EQ(generation.spec.notes.at("key"), "value");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto tables, store.OpenTables(generation));
  EXPECT_THAT(ScanRecords(*tables[0]), IsOkAndHolds(users));
  EXPECT_THAT(ScanRecords(*tables[1]), IsOkAndHolds(items));
  EXPECT_THAT(ReadRecords(*tables[1], {kLowest, -1, 7, 258}), IsOkAndHolds(items));
}

void ExpectHistoryAndGoOn(const Store& store) {
  const Records users = {{0, "ann."}, {1, "cyd."}};
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Generation> listed, store.List());
  ASSERT_EQ(listed.size(), 5);
  ExpectRows(store, 1, {{0, "ann."}, {1, "bob."}},
             {{kLowest, "lowest"}, {-1, "minus1"}, {258, "plus-a"}});
  ExpectRows(store, 3, users, {{kLowest, "lowest"}, {258, "plus-b"}});
  ExpectRows(store, 6, users, {{7, "seven2"}, {258, "plus-b"}});
  EXPECT_EQ(listed[4].layer_count(), 1);
  // The stored pins do not say when they were set.
  EXPECT_THAT(IsRolledBack(store, listed[4]), IsOkAndHolds(true));
  EXPECT_THAT(ChangedIds(store, listed[3], listed[4], 9).value()[1],
              Optional(ElementsAre(kLowest)));
  LARDER_ASSERT_OK(Update(
      store, {.store_namespace = "prod", .parent = 6, .tables = {ChangesOf("items", {}, {7})}}));
  ExpectRows(store, 7, users, {{258, "plus-b"}});
}

std::shared_ptr<WritableTables> OpenWritable(const std::string& folder) {
  const TableSchema items{.name = "items", .width = 1, .keyed = true};
  const TableSchema users{.name = "users", .rows = 9, .width = 1};
  return OpenRocksDbTables(folder, {.tables = {{items}, {users}, {{.name = "empty"}}}}).value();
}

void WriteFlushAndCheckpoint(const std::string& folder) {
  const auto tables = OpenWritable(folder);
  CHECK_OK(WriteRecords(*tables->tables()[1], {{0, "ann."}, {1, "bob."}}));
  CHECK_OK(WriteRecords(*tables->tables()[0], {{kLowest, "low."}}));
  CHECK_OK(tables->Checkpoint("first"));
  CHECK_OK(WriteRecords(*tables->tables()[1], {{1, "cyd."}, {7, "dan."}}));
  CHECK_OK(tables->Flush("second"));
}

void ExpectFlushAndCheckpoint(const std::string& folder) {
  const auto tables = OpenWritable(folder);
  RowStore& users = *tables->tables()[1];
  EXPECT_THAT(tables->ReadState(), IsOkAndHolds("second"));
  EXPECT_THAT(ScanRecords(users), IsOkAndHolds(Records{{0, "ann."}, {1, "cyd."}, {7, "dan."}}));
  LARDER_ASSERT_OK(tables->Restore());
  EXPECT_THAT(tables->ReadState(), IsOkAndHolds("first"));
  EXPECT_THAT(ScanRecords(users), IsOkAndHolds(Records{{0, "ann."}, {1, "bob."}}));
  EXPECT_THAT(ScanRecords(*tables->tables()[0]), IsOkAndHolds(Records{{kLowest, "low."}}));
}

void CopyGolden(const std::string& name, const TempFolder& folder) {
  const fs::path golden = "ps/store/testdata/" + name;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(golden)) {
    if (entry.is_directory()) continue;
    folder.Write(entry.path().lexically_relative(golden).string(), ReadFile(entry.path()).value());
  }
}

// A line for each key: its name, and then a string's value or a hash's fields and values in turn,
// C-escaped and split by tabs.
void Dump(const ValkeyServer& server, const fs::path& path) {
  std::ofstream out(path);
  std::vector<std::string> keys = server.Ask({"KEYS", "*"});
  std::ranges::sort(keys);
  for (const std::string& key : keys) {
    out << key;
    if (server.Ask({"TYPE", key}).at(0) == "string") {
      out << '\t' << absl::CEscape(server.Ask({"GET", key}).at(0)) << '\n';
      continue;
    }
    for (const std::string& field : server.Ask({"HKEYS", key})) {
      const std::vector<std::string> value = server.Ask({"HGET", key, field});
      out << '\t' << absl::CEscape(field) << '\t' << (value.empty() ? "" : absl::CEscape(value[0]));
    }
    out << '\n';
  }
}

TEST(Golden, WritesWhatItReads) {
  const TempFolder folder;
  const ValkeyServer server;
  const std::vector stores = {Open("rocksdb:" + folder.path()), Open(server.uri())};
  for (const Store& store : stores) WriteHistory(store);
  const TempFolder tables;
  WriteFlushAndCheckpoint(tables.path());
  if (const char* const outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR")) {
    fs::copy(folder.path(), fs::path(outputs) / "rocksdb", fs::copy_options::recursive);
    fs::copy(tables.path(), fs::path(outputs) / "tables", fs::copy_options::recursive);
    Dump(server, fs::path(outputs) / "valkey.tsv");
  }
  for (const Store& store : stores) ExpectHistoryAndGoOn(store);
  ExpectFlushAndCheckpoint(tables.path());
}

TEST(Golden, ReadsRocksDbInEachFormat) {
  for (const std::string format : {"format1", "format2", "format3"}) {
    SCOPED_TRACE(format);
    const TempFolder folder;
    CopyGolden(format + "/rocksdb", folder);
    ExpectHistoryAndGoOn(Open("rocksdb:" + folder.path()));
  }
}

TEST(Golden, ReadsWritableTablesOfFormatTwo) {
  const TempFolder folder;
  CopyGolden("format2/tables", folder);
  ExpectFlushAndCheckpoint(folder.path());
}

TEST(Golden, ReadsValkeyInEachFormat) {
  for (const std::string format : {"format1", "format2", "format3"}) {
    SCOPED_TRACE(format);
    const ValkeyServer server;
    LARDER_ASSERT_OK_AND_ASSIGN(const std::string dump,
                                ReadFile("ps/store/testdata/" + format + "/valkey.tsv"));
    for (const std::string_view line : absl::StrSplit(dump, '\n', absl::SkipEmpty())) {
      std::vector<std::string> words = {"HSET"};
      for (const std::string_view word : absl::StrSplit(line, '\t'))
        ASSERT_TRUE(absl::CUnescape(word, &words.emplace_back()));
      if (words.size() == 3) words[0] = "SET";
      server.Ask(std::vector<std::string_view>(words.begin(), words.end()));
    }
    ExpectHistoryAndGoOn(Open(server.uri()));
  }
}

}  // namespace
}  // namespace larder::ps
