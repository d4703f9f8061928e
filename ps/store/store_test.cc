// What is particular to the file store, overlays, manifests and URIs.

#include "ps/store/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_replace.h"
#include "base/file_faults.h"
#include "base/testing/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/overlay_store.h"
#include "ps/testing/records.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;
using ::testing::Not;

class FileStoreTest : public ::testing::Test {
 protected:
  const TempFolder folder_;
  const TableSchema schema_{.name = "items", .rows = 100, .width = 4};
  const Records records_ = RandomRecords(schema_, 1);
  const std::string path_ = folder_.PathOf("items");
  const std::shared_ptr<RowStore> store_ = RecordsInFile(folder_, schema_, records_).value();
};

TEST_F(FileStoreTest, FailsOnceTheFileIsModified) {
  // An old time, so that the change shows within one tick of the file system's clock.
  const timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
  ASSERT_EQ(utimensat(AT_FDCWD, path_.c_str(), long_ago, 0), 0);
  const auto store =
      OpenFileStore(schema_, std::make_shared<File>(File::Open(path_).value()), 3).value();
  const FileDescriptor fd(open(path_.c_str(), O_WRONLY));
  ASSERT_EQ(pwrite(fd.get(), "x", 1, 1000), 1);
  EXPECT_THAT(ReadRecords(*store, {0}), StatusIs(StatusCode::kDataLoss, HasSubstr(path_)));
  EXPECT_THAT(store->CheckUnchanged(), StatusIs(StatusCode::kDataLoss));
}

TEST_F(FileStoreTest, FailsOnceTheFileIsTruncated) {
  ASSERT_EQ(truncate(path_.c_str(), 500), 0);
  EXPECT_THAT(ReadRecords(*store_, {0}), StatusIs(StatusCode::kDataLoss));
  EXPECT_THAT(ReadRecords(*store_, {90, 92, 94, 96, 98}), StatusIs(StatusCode::kDataLoss));
}

TEST_F(FileStoreTest, KeepsItsRowsWhenAnotherFileTakesTheName) {
  ASSERT_EQ(rename(folder_.Write("other", "bytes").c_str(), path_.c_str()), 0);
  EXPECT_THAT(ScanRecords(*store_), IsOkAndHolds(records_));
}

TEST_F(FileStoreTest, ReadsAgainAfterAFault) {
  {
    const ScopedFileFaults faults([](FileOperation, std::string_view) { return EIO; });
    EXPECT_THAT(ScanRecords(*store_),
                StatusIs(StatusCode::kUnknown, HasSubstr("Input/output error")));
  }
  EXPECT_THAT(ScanRecords(*store_), IsOkAndHolds(records_));
}

TEST_F(FileStoreTest, RefusesRowsThatTheFileCannotHold) {
  const auto file = std::make_shared<File>(File::Open(path_).value());
  EXPECT_THAT(OpenFileStore(schema_, file, 4), StatusIs(StatusCode::kDataLoss, HasSubstr("1600")));
  EXPECT_THAT(OpenFileStore(schema_, file, -1), StatusIs(StatusCode::kDataLoss));
  for (const TableSchema& bad : std::vector<TableSchema>{
           {.keyed = true}, {.type = DType::kString}, {.rows = int64_t{1} << 60, .width = 64}}) {
    EXPECT_THAT(OpenFileStore(bad, file, 0), StatusIs(StatusCode::kInvalidArgument));
  }
}

TEST(Overlay, NeedsABaseOfTheSameShape) {
  const TableSchema schema{.rows = 5, .width = 2, .state_width = 2};
  LARDER_EXPECT_OK(internal::CheckOverlay(schema, {.rows = 5, .width = 2}));
  for (const TableSchema& bad :
       std::vector<TableSchema>{{.rows = 6, .width = 2},
                                {.rows = 5, .width = 3},
                                {.rows = 5, .width = 2, .type = DType::kFloat16},
                                {.rows = 5, .width = 2, .keyed = true},
                                {.rows = 5, .width = 2, .state_width = 4}}) {
    EXPECT_THAT(internal::CheckOverlay(schema, bad), StatusIs(StatusCode::kInvalidArgument));
  }
}

TEST(Manifest, KeepsAnyBytesAndNoticesAnyChange) {
  const Generation generation{
      .spec = {.fingerprint = std::string("\0\xff\\", 3),
               .tables = {{"tab\tand\nline", 7, 3, DType::kFloat16, true, 6}},
               .notes = {{"", "\""}}},
      .number = 3,
      .stamp = ~uint64_t{0},
      .published = true,
      .parent = 2,
      .parent_stamp = 20,
      .beneath = {{1, 10}},
      .table_layers = {{0, 2, 1, 5}}};
  const std::string text = EncodeManifest(generation);
  EXPECT_THAT(DecodeManifest(text), IsOkAndHolds(generation));
  for (size_t i = 0; i < text.size(); ++i) {
    std::string flipped = text;
    flipped[i] ^= 1;
    EXPECT_THAT(DecodeManifest(flipped), StatusIs(StatusCode::kDataLoss)) << i;
    EXPECT_THAT(DecodeManifest(text.substr(0, i)), StatusIs(StatusCode::kDataLoss)) << i;
  }
  EXPECT_THAT(DecodeManifest(absl::StrReplaceAll(text, {{"tables\t1", "tables\t4"}})),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("format 4")));
}

TEST(Manifest, RefusesAHistoryOrALayerThatCannotBe) {
  const Generation good{.spec = {.tables = {{.name = "a"}, {.name = "b"}}},
                        .number = 5,
                        .parent = 4,
                        .beneath = {{1}, {3}},
                        .table_layers = {{0, 1, 1, 2}, {1}}};
  LARDER_EXPECT_OK(DecodeManifest(EncodeManifest(good)));
  std::vector<Generation> bad(8, good);
  bad[0].parent = 5;
  bad[1].parent = 0;
  bad[2].beneath = {{3}, {1}};
  bad[3].beneath.clear();
  bad[4].table_layers[1].table = 2;
  bad[5].table_layers[1].table = 0;
  bad[6].table_layers[0].deletes = 2;
  bad[7].resumable = true;
  for (const Generation& generation : bad)
    EXPECT_THAT(DecodeManifest(EncodeManifest(generation)), StatusIs(StatusCode::kDataLoss));
}

TEST(Store, RefusesUnknownKindsAndNeverRepeatsAPassword) {
  const StoreBackend backend{{"one:", "two://"}, [](std::string_view address, const StoreOptions&) {
                               return absl::UnavailableError(address);
                             }};
  EXPECT_THAT(Store::Open("one:a@b", {backend}),
              StatusIs(StatusCode::kUnavailable, "one:a@b: a@b"));
  EXPECT_THAT(Store::Open("three:x", {backend}),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("one: two://")));
  for (const char* uri : {"two://:secret@x", "three://u:secret@x", "two://x?password=secret"}) {
    EXPECT_THAT(Store::Open(uri, {backend}),
                StatusIs(StatusCode::kInvalidArgument, Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace larder::ps
