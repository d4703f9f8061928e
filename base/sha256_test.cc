#include "base/sha256.h"

#include <string>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

// The expected digests are the examples of FIPS 180.
constexpr char kOfAbc[] = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

TEST(Sha256Test, MatchesTheStandard) {
  EXPECT_EQ(Sha256Of("").Hex(), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(Sha256Of("abc").Hex(), kOfAbc);
}

TEST(Sha256Test, ContinuesAfterADigest) {
  Sha256 hash;
  EXPECT_EQ(hash.Update("a").Digest(), Sha256Of("a"));
  EXPECT_EQ(hash.Update("").Update("bc").Digest().Hex(), kOfAbc);
}

TEST(Sha256Test, DigestsAFileOfSeveralBlocks) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(const Sha256Digest digest,
                              Sha256OfFile(folder.Write("a", std::string(1'000'000, 'a'))));
  EXPECT_EQ(digest.Hex(), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
  EXPECT_THAT(Sha256OfFile(folder.PathOf("absent")), StatusIs(absl::StatusCode::kNotFound));
}

}  // namespace
}  // namespace larder
