// What is particular to the embedded store. The contract suites in ps/store cover the rest.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file_faults.h"
#include "base/folder.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/import.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/store/update.h"
#include "ps/testing/changes.h"
#include "ps/testing/records.h"
#include "rocksdb/db.h"

namespace larder::ps {
namespace {

namespace fs = std::filesystem;
using ::absl::StatusCode;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

constexpr char kGoldenManifest[] =
    "larder-tables\t1\n"
    "generation\tprod\t7\t99\t1700000000\tpublished\tabc\n"
    "table\tusers\t1\t1\tfloat32\tdense\t0\n"
    "table\titems\t2\t1\tfloat16\tkeyed\t1\n"
    "note\tkey\tvalue\n"
    "sha256\tb327d8da713ec30663903e2157a650246fd14523c3f54679f41ecb19af7fd9ad\n";

int64_t OpenFiles() {
  return std::distance(fs::directory_iterator("/proc/self/fd"), fs::directory_iterator());
}

// Writes a database of format 1 with one table, in `files` files.
void WriteFormatOne(const std::string& folder, const Records& records, size_t files,
                    const std::string& state = "") {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.disable_auto_compactions = true;
  std::unique_ptr<rocksdb::DB> db;
  ASSERT_TRUE(rocksdb::DB::Open(options, folder, &db).ok());
  ASSERT_TRUE(db->Put({}, std::string(4, '\0'), state).ok());
  size_t count = 0;
  for (const auto& [id, record] : records) {
    std::string key;
    ASSERT_TRUE(
        absl::HexStringToBytes(absl::StrCat("00000001", absl::Hex(id, absl::kZeroPad16)), &key));
    ASSERT_TRUE(db->Put({}, key, record).ok());
    if (++count % (records.size() / files) == 0) {
      ASSERT_TRUE(db->Flush({}).ok());
    }
  }
}

class RocksDbTest : public ::testing::Test {
 protected:
  absl::StatusOr<Store> Open(bool create = true) const {
    return Store::Open("rocksdb:" + folder_.path(), {RocksDbBackend()}, {.create = create});
  }

  Generation Put(const Store& store) const {
    return Import(store, {.fingerprint = "f"}, {RecordsInMemory(schema_, records_)}).value();
  }

  std::vector<fs::path> TableFiles() const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder_.path())) {
      if (entry.path().filename().string().starts_with("rows-")) files.push_back(entry.path());
    }
    return files;
  }

  const TempFolder folder_;
  const TableSchema schema_{.name = "items", .rows = 2000, .width = 16};
  const Records records_ = RandomRecords(schema_, 1);
};

TEST_F(RocksDbTest, ReadsOnFromACopyThatTakesTheStoresPlaceButFromNoOtherStore) {
  const Store store = Open().value();
  const auto table = store.OpenTables(Put(store)).value().front();
  const TempFolder aside;
  const std::string store_namespace = folder_.PathOf("default");
  fs::copy(store_namespace, aside.PathOf("copy"), fs::copy_options::recursive);
  fs::rename(store_namespace, aside.PathOf("old"));
  EXPECT_THAT(ReadRecords(*table, {5}), StatusIs(StatusCode::kUnavailable, HasSubstr("moved")));
  fs::rename(aside.PathOf("copy"), store_namespace);
  EXPECT_TRUE(ScanRecords(*table).value() == records_);

  fs::remove_all(store_namespace);
  EXPECT_EQ(Put(store).number, 1);
  EXPECT_THAT(ReadRecords(*table, {5}), StatusIs(StatusCode::kUnavailable, HasSubstr("replaced")));
}

TEST_F(RocksDbTest, ReadsFormatOne) {
  folder_.Write(".larder-store", "");
  folder_.Write("prod/7/manifest", kGoldenManifest);
  {
    rocksdb::Options options;
    options.create_if_missing = true;
    std::unique_ptr<rocksdb::DB> db;
    ASSERT_TRUE(rocksdb::DB::Open(options, folder_.PathOf("prod/7/live"), &db).ok());
    for (const auto& [hex, record] : {std::pair("000000010000000000000000", "user"),
                                      std::pair("000000020000000000000102", "item+a"),
                                      std::pair("00000002ffffffffffffffff", "item-b")}) {
      std::string key;
      ASSERT_TRUE(absl::HexStringToBytes(hex, &key) && db->Put({}, key, record).ok());
    }
  }
  LARDER_ASSERT_OK_AND_ASSIGN(const Store store, Open(/*create=*/false));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto found, store.Find("prod", "abc"));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto tables, store.OpenTables(found.front()));
  EXPECT_THAT(ReadRecords(*tables[0], {0}), IsOkAndHolds(Records{{0, "user"}}));
  EXPECT_THAT(ScanRecords(*tables[1]), IsOkAndHolds(Records{{-1, "item-b"}, {258, "item+a"}}));
  EXPECT_EQ(store.Begin({.store_namespace = "prod"}).value().generation().number, 8);
}

TEST_F(RocksDbTest, ResumesADraftOfFormatOneAndPublishesItInFormatTwo) {
  const Store store = Open().value();
  folder_.Write("default/1/manifest",
                EncodeManifest({.spec = {.tables = {schema_}}, .number = 1, .resumable = true}));
  WriteFormatOne(folder_.PathOf("default/1/live"), records_, 2, "state");
  {
    const ScopedFileFaults full([](FileOperation operation, std::string_view path) {
      return operation == FileOperation::kWrite && path.ends_with("/head") ? ENOSPC : 0;
    });
    EXPECT_THAT(store.Resume("default", 1), StatusIs(StatusCode::kResourceExhausted));
    EXPECT_THAT(TableFiles(), ElementsAre());
  }
  LARDER_ASSERT_OK_AND_ASSIGN(Draft draft, store.Resume("default", 1));
  EXPECT_THAT(draft.tables()->ReadState(), IsOkAndHolds("state"));
  LARDER_ASSERT_OK(draft.Publish());
  const Generation published = store.Get("default", 1).value();
  EXPECT_EQ(published.format, 2);
  EXPECT_TRUE(ScanRecords(*store.OpenTables(published).value()[0]).value() == records_);
  EXPECT_THAT(ListFolder(folder_.PathOf("default/1/live")), IsOkAndHolds(Not(Contains("CURRENT"))));
}

TEST_F(RocksDbTest, ConvertsTablesOfFormatOneAndKeepsTheirCheckpoint) {
  const Records later = RandomRecords(schema_, 2);
  folder_.Write("manifest", EncodeManifest({.spec = {.tables = {schema_}}}));
  WriteFormatOne(folder_.PathOf("checkpoint-4"), records_, 1, "checkpoint");
  WriteFormatOne(folder_.PathOf("live"), later, 1, "flush");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto tables,
                              OpenRocksDbTables(folder_.path(), {.tables = {{schema_}}}));
  EXPECT_EQ(DecodeManifest(ReadFile(folder_.PathOf("manifest")).value()).value().format, 2);
  EXPECT_THAT(tables->ReadState(), IsOkAndHolds("flush"));
  EXPECT_TRUE(ScanRecords(*tables->tables()[0]).value() == later);
  for (int again = 0; again < 2; ++again) {
    LARDER_ASSERT_OK(tables->Restore());
    EXPECT_THAT(tables->ReadState(), IsOkAndHolds("checkpoint"));
    EXPECT_TRUE(ScanRecords(*tables->tables()[0]).value() == records_);
  }
}

TEST_F(RocksDbTest, KeepsAllOpenGenerationsWithinTheLimitOnOpenFiles) {
  const Store store = Open().value();
  Put(store);
  WriteFormatOne(folder_.PathOf("old"), records_, 40);
  // Four generations of 40 files, and 60 of two, all with the same rows.
  std::vector<Generation> generations;
  for (int64_t number = 2; number < 66; ++number) {
    const int format = number % 16 == 2 ? 1 : 2;
    const std::string name = absl::StrCat("default/", number);
    generations.push_back(
        {.spec = {.tables = {schema_}}, .format = format, .number = number, .published = true});
    folder_.Write(name + "/manifest", EncodeManifest(generations.back()));
    fs::copy(folder_.PathOf(format == 1 ? "old" : "default/1/live"), folder_.PathOf(name + "/live"),
             fs::copy_options::recursive | fs::copy_options::create_hard_links);
  }

  constexpr rlim_t kLimit = 96;
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const absl::Cleanup restore = [limit] { setrlimit(RLIMIT_NOFILE, &limit); };
  limit.rlim_cur = kLimit;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  std::vector<std::shared_ptr<RowStore>> tables;
  for (const Generation& generation : generations) {
    LARDER_ASSERT_OK_AND_ASSIGN(const auto opened, store.OpenTables(generation));
    tables.push_back(opened.front());
  }
  for (const auto& table : tables) {
    LARDER_ASSERT_OK_AND_ASSIGN(const Records read, ReadRecords(*table, IdsOf(records_)));
    EXPECT_TRUE(read == records_);
    EXPECT_LT(OpenFiles(), kLimit * 3 / 4);
  }
}

TEST_F(RocksDbTest, KeepsOutOfFoldersThatAreNotItsOwn) {
  EXPECT_THAT(Open(/*create=*/false), StatusIs(StatusCode::kNotFound));
  folder_.Write("notes.tmp", "mine");
  EXPECT_THAT(Open(), StatusIs(StatusCode::kFailedPrecondition, HasSubstr("notes.tmp")));
  EXPECT_THAT(OpenRocksDbTables(folder_.path(), {}), StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_THAT(folder_.List(), ElementsAre("notes.tmp"));
}

// NFS shares a lock between hosts only if it is on a regular file that is open for writing.
TEST_F(RocksDbTest, LocksAFileThatIsOpenForWriting) {
  const TempFolder tables;
  LARDER_ASSERT_OK_AND_ASSIGN(FileDescriptor lock, LockFolder(tables.path()));
  EXPECT_EQ(fcntl(lock.get(), F_GETFL) & O_ACCMODE, O_RDWR);
  // Whoever may write to the folder may take its lock, whatever the umask of the first to do so.
  const TempFolder shared;
  std::filesystem::permissions(shared.path(), std::filesystem::perms(0770));
  LARDER_ASSERT_OK(LockFolder(shared.path()));
  EXPECT_EQ(std::filesystem::status(shared.PathOf(".lock")).permissions(),
            std::filesystem::perms(0660));
  EXPECT_THAT(OpenRocksDbTables(tables.path(), {}), StatusIs(StatusCode::kAborted));
  lock = FileDescriptor();
  LARDER_EXPECT_OK(OpenRocksDbTables(tables.path(), {}));

  const Store store = Open().value();
  Put(store);
  lock = FileDescriptor(open(folder_.PathOf("default/.lock").c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_EQ(flock(lock.get(), LOCK_EX | LOCK_NB), 0);
  EXPECT_THAT(store.Begin({}), StatusIs(StatusCode::kAborted, HasSubstr("another writer")));
}

TEST_F(RocksDbTest, NeverPassesOverAGenerationThatItCannotRead) {
  const Store store = Open().value();
  Put(store);
  Put(store);
  const std::string text = ReadFile(folder_.PathOf("default/2/manifest")).value();
  folder_.Write("default/2/manifest", absl::StrReplaceAll(text, {{"tables\t2", "tables\t4"}}));
  EXPECT_THAT(store.Find("default", "f"),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("format 4")));
  EXPECT_THAT(store.Drop("default", 2), StatusIs(StatusCode::kFailedPrecondition));
  folder_.Write("default/2/manifest", text.substr(1));
  EXPECT_THAT(store.Find("default", "f"), StatusIs(StatusCode::kDataLoss, HasSubstr("default/2")));
  LARDER_EXPECT_OK(store.Drop("default", 2));
  LARDER_EXPECT_OK(store.Find("default", "f"));
}

TEST_F(RocksDbTest, KeepsTheRowsThatADamagedGenerationMayNeed) {
  const Store store = Open().value();
  Put(store);
  const Generation child = Update(store, {}).value();
  const std::string text = ReadFile(folder_.PathOf("default/2/manifest")).value();
  folder_.Write("default/2/manifest", "damage");
  EXPECT_THAT(Update(Open().value(), {}), StatusIs(StatusCode::kDataLoss));
  LARDER_ASSERT_OK(Open().value().Drop("default", 1));
  folder_.Write("default/2/manifest", text);
  EXPECT_THAT(ScanRecords(*store.OpenTables(child).value().front()), IsOkAndHolds(records_));
}

TEST_F(RocksDbTest, NeverPassesOverAPinThatItCannotFollow) {
  const Store store = Open().value();
  Put(store);
  folder_.Write("default/pin", "7");
  const Generation gone = store.Get("default", 7).value();
  EXPECT_TRUE(gone.pinned);
  EXPECT_THAT(gone.damage, StatusIs(StatusCode::kDataLoss));
  folder_.Write("default/pin", "x");
  EXPECT_THAT(store.List("default"), StatusIs(StatusCode::kDataLoss, HasSubstr("unpin")));
  LARDER_ASSERT_OK(store.Unpin("default"));
  LARDER_EXPECT_OK(store.List("default"));
}

TEST_F(RocksDbTest, SharesOpenFilesBetweenGenerationsAndFreesAllWithTheLast) {
  const Store store = Open().value();
  const Generation base = Put(store);
  const auto before = OpenFiles();
  auto held = store.OpenTables(base).value();
  LARDER_ASSERT_OK(ReadRecords(*held[0], {0}));  // A reading thread adds a descriptor.
  const auto files_per_generation = OpenFiles() - before;
  for (int64_t id = 0; id < 12; ++id) {
    const Generation child =
        Update(store, {.tables = {ChangesOf("items", {{id, records_.at(99)}})}}).value();
    const auto with_parent = OpenFiles();
    const auto tables = store.OpenTables(child).value();
    EXPECT_LE(OpenFiles() - with_parent, files_per_generation);
    held = tables;
    LARDER_ASSERT_OK(store.Drop("default", child.parent));
    EXPECT_EQ(TableFiles().size(), child.layer_count() + 1);
  }
  held.clear();
  EXPECT_EQ(OpenFiles(), before);
  LARDER_ASSERT_OK(store.Drop("default", 13));
  EXPECT_THAT(ListFolder(folder_.PathOf("default")),
              IsOkAndHolds(UnorderedElementsAre(".lock", ".pin-lock", "last")));
}

TEST_F(RocksDbTest, NoticesADamagedRow) {
  const Store store = Open().value();
  const Generation generation = Put(store);
  const fs::path file = TableFiles().at(0);
  std::string bytes = ReadFile(file).value();
  bytes.at(bytes.find(records_.at(1000))) ^= 1;
  folder_.Write(fs::relative(file, folder_.path()).string(), bytes);
  LARDER_ASSERT_OK_AND_ASSIGN(const auto tables, store.OpenTables(generation));
  EXPECT_THAT(ReadRecords(*tables[0], {1000}), StatusIs(StatusCode::kDataLoss));
  EXPECT_THAT(ScanRecords(*tables[0]), StatusIs(StatusCode::kDataLoss));
}

// A backup that runs beside an update can copy the head before the update ends.
TEST_F(RocksDbTest, NoticesAHeadFromBeforeThePublication) {
  const Store store = Open().value();
  Put(store);
  std::string early_head;
  LARDER_ASSERT_OK_AND_ASSIGN(
      const Generation child,
      Update(store, {.tables = {ChangesOf("items", {{5, records_.at(6)}})}}, [&](int64_t) {
        early_head = ReadFile(folder_.PathOf("default/2/live/head")).value();
        return absl::OkStatus();
      }));
  folder_.Write("default/2/live/head", early_head);
  EXPECT_THAT(store.OpenTables(child), StatusIs(StatusCode::kDataLoss, HasSubstr("has 0 rows")));
}

TEST_F(RocksDbTest, RefusesToReopenTablesAsOthers) {
  const auto base = RecordsInMemory(schema_, records_);
  const RocksDbTablesOptions options{.tables = {{schema_, base}}, .fingerprint = "f"};
  LARDER_ASSERT_OK(OpenRocksDbTables(folder_.path(), options));
  std::vector<RocksDbTablesOptions> others(4, options);
  others[0].fingerprint = "g";
  others[1].tables[0].base = nullptr;
  others[2].tables[0].schema.state_width = 16;
  others[3].tables.clear();
  for (const RocksDbTablesOptions& other : others)
    EXPECT_THAT(OpenRocksDbTables(folder_.path(), other),
                StatusIs(StatusCode::kFailedPrecondition));
  LARDER_EXPECT_OK(OpenRocksDbTables(folder_.path(), options));
}

TEST_F(RocksDbTest, StoresOnlyTheChangedRowsForACheckpoint) {
  const auto tables = OpenRocksDbTables(folder_.path(), {.tables = {{schema_}}}).value();
  LARDER_ASSERT_OK(WriteRecords(*tables->tables()[0], records_));
  LARDER_ASSERT_OK(tables->Checkpoint(""));
  LARDER_ASSERT_OK(WriteRecords(*tables->tables()[0], {{5, records_.at(6)}}));
  LARDER_ASSERT_OK(tables->Checkpoint(""));
  double bytes = 0;
  for (const fs::path& file : TableFiles())
    bytes +=
        static_cast<double>(fs::file_size(file)) / static_cast<double>(fs::hard_link_count(file));
  EXPECT_LT(bytes, 1.5 * static_cast<double>(schema_.byte_size()));
  EXPECT_THAT(folder_.List(), ElementsAre(".lock", "checkpoint-2", "live", "manifest"));
}

// A record is a ninth of a block of the scan, so that some blocks have no change at all.
TEST_F(RocksDbTest, ScansChangesOverTheirBaseWithZerosForItsState) {
  const TableSchema base{.name = "wide", .rows = 50, .width = 15'000};
  TableSchema schema = base;
  schema.state_width = base.width;
  Records expected = RandomRecords(base, 2);
  const RocksDbTablesOptions options{.tables = {{schema, RecordsInMemory(base, expected)}}};
  for (auto& [id, record] : expected) record.resize(schema.record_size());
  const Records changes = RandomRecords(schema, 3);
  for (const std::vector<int64_t>& ids : {std::vector<int64_t>{}, {8, 9, 30}, {0, 49}}) {
    const auto tables = OpenRocksDbTables(folder_.path(), options).value();
    RowStore& table = *tables->tables()[0];
    for (const int64_t id : ids) {
      expected[id] = changes.at(id);
      LARDER_ASSERT_OK(WriteRecords(table, {{id, changes.at(id)}}));
    }
    EXPECT_TRUE(ScanRecords(table).value() == expected);
    EXPECT_TRUE(ReadRecords(table, IdsOf(expected)).value() == expected);
    LARDER_ASSERT_OK(tables->Flush(""));
  }
}

TEST_F(RocksDbTest, ServesNothingBetweenAFailedRestoreAndTheNext) {
  const auto tables = OpenRocksDbTables(folder_.path(), {.tables = {{schema_}}}).value();
  RowStore& rows = *tables->tables()[0];
  LARDER_ASSERT_OK(tables->Checkpoint("good"));
  LARDER_ASSERT_OK(WriteRecords(rows, records_));
  for (const FileOperation failing : {FileOperation::kSync, FileOperation::kRename}) {
    const ScopedFileFaults faults([&](FileOperation operation, std::string_view) {
      return operation == failing ? ENOSPC : 0;
    });
    if (failing == FileOperation::kSync) {
      EXPECT_THAT(tables->Checkpoint("bad"), StatusIs(StatusCode::kResourceExhausted));
      EXPECT_THAT(folder_.List(), Not(Contains("checkpoint-2")));
    } else {
      EXPECT_THAT(tables->Restore(), StatusIs(StatusCode::kResourceExhausted));
    }
  }
  EXPECT_THAT(ReadRecords(rows, {0}),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("restore")));
  LARDER_ASSERT_OK(tables->Restore());
  EXPECT_THAT(ScanRecords(rows), IsOkAndHolds(Records{}));
  EXPECT_THAT(tables->ReadState(), IsOkAndHolds("good"));
}

}  // namespace
}  // namespace larder::ps
