#include "base/file.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <vector>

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

struct stat InfoOf(const std::string& path) {
  struct stat info{};
  EXPECT_EQ(stat(path.c_str(), &info), 0) << path;
  return info;
}

mode_t ModeOf(const std::string& path) { return InfoOf(path).st_mode & ALLPERMS; }

TEST(AtomicFile, HasTheOldFilesModeAsSoonAsItHasAName) {
  for (const mode_t mode : {0600, 0640, 0400, 0666}) {
    const TempFolder folder;
    const std::string path = folder.Write("a", "old");
    ASSERT_EQ(chmod(path.c_str(), mode), 0);
    std::vector<mode_t> before_rename;
    const ScopedFileFaults observer([&](FileOperation operation, auto) {
      if (operation != FileOperation::kRename) return 0;
      for (const std::string& name : folder.List())
        before_rename.push_back(ModeOf(folder.PathOf(name)));
      return 0;
    });
    LARDER_ASSERT_OK(WriteFileAtomically(path, "new"));
    EXPECT_THAT(before_rename, ElementsAre(mode, mode));
    EXPECT_EQ(ModeOf(path), mode);
  }
}

TEST(AtomicFile, TakesAGivenModeOverTheOldOne) {
  const TempFolder folder;
  const std::string path = folder.Write("a", "old");
  ASSERT_EQ(chmod(path.c_str(), 0666), 0);
  LARDER_ASSERT_OK(AtomicFile::Create(path, 0600)->Commit());
  EXPECT_EQ(ModeOf(path), 0600);
}

TEST(AtomicFile, KeepsAnAccessControlList) {
  // The owner and this process's user may read, but the group may not, although the mode is 0640.
  const struct {
    posix_acl_xattr_header header = {POSIX_ACL_XATTR_VERSION};
    posix_acl_xattr_entry entries[5] = {{ACL_USER_OBJ, ACL_READ | ACL_WRITE, ~0U},
                                        {ACL_USER, ACL_READ, getuid()},
                                        {ACL_GROUP_OBJ, 0, ~0U},
                                        {ACL_MASK, ACL_READ, ~0U},
                                        {ACL_OTHER, 0, ~0U}};
  } acl;
  constexpr char kName[] = "system.posix_acl_access";
  const TempFolder folder;
  const std::string path = folder.Write("a", "old");
  if (setxattr(path.c_str(), kName, &acl, sizeof acl, 0) != 0) GTEST_SKIP() << "no ACLs here";
  LARDER_ASSERT_OK(WriteFileAtomically(path, "new"));
  std::string kept(sizeof acl, '\0');
  ASSERT_EQ(getxattr(path.c_str(), kName, kept.data(), kept.size()), sizeof acl);
  EXPECT_EQ(kept, std::string(reinterpret_cast<const char*>(&acl), sizeof acl));
}

TEST(AtomicFileDeathTest, KeepsOwnerAndGroupOrNarrowsTheMode) {
  constexpr int kOwner = 1234;
  constexpr int kStranger = 1235;
  const TempFolder folder;
  const std::string path = folder.Write("a", "old");
  if (chown(path.c_str(), kOwner, kOwner) != 0) GTEST_SKIP() << "files cannot be given away here";
  ASSERT_EQ(chmod(path.c_str(), 0664), 0);
  LARDER_ASSERT_OK(WriteFileAtomically(path, "new"));
  EXPECT_EQ(InfoOf(path).st_uid, kOwner);
  EXPECT_EQ(InfoOf(path).st_gid, kOwner);

  ASSERT_EQ(chmod(folder.path().c_str(), 0777), 0);
  const auto replace_as_stranger = [&] {
    const bool replaced = chdir(folder.path().c_str()) == 0 && setuid(kStranger) == 0 &&
                          WriteFileAtomically("a", "newer").ok();
    _exit(replaced ? 0 : 1);
  };
  EXPECT_EXIT(replace_as_stranger(), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(ModeOf(path), 0644);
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
