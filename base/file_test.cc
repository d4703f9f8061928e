#include "base/file.h"

#include <sys/stat.h>

#include <cerrno>
#include <string>

#include "base/atomic_file.h"
#include "base/file_faults.h"
#include "base/path.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"

namespace larder {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

TEST(File, ReadsExactRanges) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(const File file, File::Open(folder.Write("a", "abcdef")));
  std::string bytes(3, ' ');
  LARDER_ASSERT_OK(file.ReadAt(2, 3, bytes.data()));
  EXPECT_EQ(bytes, "cde");
  EXPECT_THAT(file.ReadAt(4, 3, bytes.data()), StatusIs(StatusCode::kDataLoss));
}

TEST(File, RefusesWhatIsNotAFile) {
  const TempFolder folder;
  EXPECT_THAT(File::Open(folder.PathOf("a")),
              StatusIs(StatusCode::kNotFound, StartsWith(folder.PathOf("a"))));
  EXPECT_THAT(File::Open(folder.path()),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("folder")));
  ASSERT_EQ(mkfifo(folder.PathOf("pipe").c_str(), 0600), 0);
  EXPECT_THAT(File::Open(folder.PathOf("pipe")), StatusIs(StatusCode::kInvalidArgument));
}

TEST(File, TellsModificationFromReplacement) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(const File modified, File::Open(folder.Write("a", "old")));
  LARDER_ASSERT_OK_AND_ASSIGN(const File replaced, File::Open(folder.Write("b", "old")));
  EXPECT_TRUE(replaced.IsCurrent());
  folder.Write("a", "newer");
  LARDER_ASSERT_OK(WriteFileAtomically(folder.PathOf("b"), "new"));
  EXPECT_THAT(modified.CheckUnmodified(), StatusIs(StatusCode::kDataLoss));
  LARDER_EXPECT_OK(replaced.CheckUnmodified());
  EXPECT_FALSE(replaced.IsCurrent());
}

TEST(ReadFile, KeepsToItsLimit) {
  const TempFolder folder;
  const std::string path = folder.Write("a", "abc");
  EXPECT_THAT(ReadFile(path, 3), IsOkAndHolds("abc"));
  EXPECT_THAT(ReadFile(path, 2), StatusIs(StatusCode::kResourceExhausted));
}

TEST(AtomicFile, AppearsOnlyWhenCommitted) {
  const TempFolder folder;
  {
    LARDER_ASSERT_OK_AND_ASSIGN(AtomicFile dropped, AtomicFile::Create(folder.PathOf("a")));
    LARDER_ASSERT_OK(dropped.Append("abc"));
  }
  EXPECT_THAT(folder.List(), IsEmpty());

  LARDER_ASSERT_OK_AND_ASSIGN(AtomicFile file, AtomicFile::Create(folder.PathOf("a")));
  LARDER_ASSERT_OK(file.Append("abc"));
  LARDER_ASSERT_OK(file.WriteAt(0, "A"));
  LARDER_ASSERT_OK(file.Append("d"));
  LARDER_ASSERT_OK(file.Commit());
  EXPECT_THAT(ReadFile(folder.PathOf("a")), IsOkAndHolds("Abcd"));
}

TEST(AtomicFile, AFailedStepKeepsTheOldFile) {
  for (const FileOperation failing : {FileOperation::kOpen, FileOperation::kWrite,
                                      FileOperation::kSync, FileOperation::kRename}) {
    const TempFolder folder;
    const std::string path = folder.Write("a", "old");
    {
      const ScopedFileFaults faults(
          [&](FileOperation operation, auto) { return operation == failing ? ENOSPC : 0; });
      EXPECT_THAT(WriteFileAtomically(path, "new"),
                  StatusIs(StatusCode::kResourceExhausted, HasSubstr("No space left")));
    }
    EXPECT_THAT(ReadFile(path), IsOkAndHolds("old"));
    EXPECT_THAT(folder.List(), ElementsAre("a"));
  }
}

TEST(Path, HasAFolderANameAndAnExtension) {
  EXPECT_EQ(FolderOf("a.b/c.tar.GZ"), "a.b/");
  EXPECT_EQ(FileNameOf("a.b/c.tar.GZ"), "c.tar.GZ");
  EXPECT_EQ(ExtensionOf("a.b/c.tar.GZ"), "gz");
  EXPECT_EQ(FolderOf("c"), "");
  EXPECT_EQ(FileNameOf("c"), "c");
  EXPECT_EQ(ExtensionOf("a.b/c"), "");
}

}  // namespace
}  // namespace larder
