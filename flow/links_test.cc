#include "flow/links.h"

#include <filesystem>
#include <string>

#include "base/path.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/testing/link.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class LinksTest : public ::testing::Test {
 protected:
  std::string Path(const std::string& name) const { return root_ + "/" + name; }

  const TempFolder folder_;
  const std::string root_ = RealPath(folder_.path()).value();
};

TEST_F(LinksTest, APathWithoutLinksKeepsItsSpelling) {
  EXPECT_THAT(PathsBeside("model", "notes"), ElementsAre("notes"));
  EXPECT_THAT(PathsBeside("./model", "notes"), ElementsAre("./notes"));
  EXPECT_THAT(PathsBeside("absent/model", "notes"), ElementsAre("absent/notes"));
}

TEST_F(LinksTest, EachLinkOfAChainCountsAndLinksToFoldersAreResolved) {
  folder_.Write("v7/model", "");
  Link(folder_, "stable", "v7");
  Link(folder_, "middle/model", Path("stable/model"));
  Link(folder_, "current", "middle/model");
  EXPECT_THAT(PathsBeside(Path("current"), "notes"),
              ElementsAre(Path("notes"), Path("middle/notes"), Path("v7/notes")));
}

TEST_F(LinksTest, ALoopEnds) {
  Link(folder_, "a", "b");
  Link(folder_, "b", "a");
  EXPECT_THAT(FilesBeside(Path("a"), "notes"), IsEmpty());
}

TEST_F(LinksTest, OneFileCountsOnceAndTwoAreRefused) {
  folder_.Write("v7/model", "");
  Link(folder_, "current", "v7/model");
  EXPECT_THAT(OnlyFileBeside(Path("current"), "notes"), IsOkAndHolds(Path("notes")));
  folder_.Write("v7/notes", "");
  EXPECT_THAT(OnlyFileBeside(Path("current"), "notes"), IsOkAndHolds(Path("v7/notes")));
  Link(folder_, "notes", "v7/notes");
  EXPECT_THAT(OnlyFileBeside(Path("current"), "notes"), IsOkAndHolds(Path("notes")));
  Link(folder_, "notes", "nowhere");
  EXPECT_THAT(OnlyFileBeside(Path("current"), "notes"),
              StatusIs(absl::StatusCode::kFailedPrecondition,
                       AllOf(HasSubstr(Path("notes")), HasSubstr(Path("v7/notes")))));
}

TEST_F(LinksTest, NoticesARepointedLinkButNotARenamedFile) {
  folder_.Write("v7/model", "");
  folder_.Write("v8/model", "");
  Link(folder_, "current", "v7");
  LARDER_ASSERT_OK_AND_ASSIGN(const File linked, File::Open(Path("current/model")));
  LARDER_ASSERT_OK_AND_ASSIGN(const File plain, File::Open(Path("v7/model")));
  LARDER_EXPECT_OK(CheckLinksStillLeadTo(linked));
  Link(folder_, "current", "v8");
  EXPECT_THAT(CheckLinksStillLeadTo(linked), StatusIs(absl::StatusCode::kUnavailable));
  std::filesystem::rename(Path("v8/model"), Path("v7/model"));
  LARDER_EXPECT_OK(CheckLinksStillLeadTo(plain));
}

}  // namespace
}  // namespace larder
