#include "cache/compile/key.h"

#include <set>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

TEST(CompileKeyTest, IgnoresTheOrderOfNames) {
  EXPECT_EQ(CompileKey().AddString("a", "1").AddBytes("b", "2").Digest(),
            CompileKey().AddDigest("b", Sha256Of("2")).AddString("a", "1").Digest());
}

TEST(CompileKeyTest, TellsEveryOtherDifference) {
  const std::string long_text(CompileKey::kMaxPreviewBytes, 'x');
  const std::vector<CompileKey> keys = {
      CompileKey(),
      CompileKey().AddString("", ""),
      CompileKey().AddString("a", "bc"),
      CompileKey().AddString("ab", "c"),
      CompileKey().AddString("bc", "a"),
      CompileKey().AddString("a", "c"),
      CompileKey().AddString("a", "b").AddString("a", "c"),
      CompileKey().AddString("a", "c").AddString("a", "b"),
      CompileKey().AddString("a", "bc").AddString("a", ""),
      CompileKey().AddString("a", "b").AddString("d", "c"),
      CompileKey().AddString("a", "c").AddString("d", "b"),
      CompileKey().AddString("a", long_text + "1"),
      CompileKey().AddString("a", long_text + "2"),
  };
  std::set<std::string> digests;
  for (const CompileKey& key : keys) digests.insert(key.Digest().Hex());
  EXPECT_EQ(digests.size(), keys.size());
}

TEST(CompileKeyTest, KnowsAFileByItsContentAlone) {
  const TempFolder folder;
  const auto digest_of = [&](std::string_view name, std::string_view contents) {
    CompileKey key;
    LARDER_EXPECT_OK(key.AddFile("source", folder.Write(name, contents)));
    return key.Digest();
  };
  const Sha256Digest original = digest_of("a", "text");
  EXPECT_EQ(digest_of("moved/b", "text"), original);
  EXPECT_NE(digest_of("a", "tent"), original);
  EXPECT_THAT(CompileKey().AddFile("source", folder.PathOf("absent")),
              StatusIs(absl::StatusCode::kNotFound));
}

}  // namespace
}  // namespace larder
