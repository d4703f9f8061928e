#include "base/shared_library.h"

#include "base/testing/status_matchers.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr auto kFailed = absl::StatusCode::kFailedPrecondition;

TEST(SharedLibrary, OpensTheFirstFileThatIsThere) {
  SharedLibrary library("arithmetic", {"libabsent.so", "libm.so.6"});
  auto* const root = library.Find<double(double)>("cbrt");
  ASSERT_THAT(library.status(), IsOk());
  EXPECT_EQ(root(8), 2);
  EXPECT_THAT(library.FileName(), StartsWith("libm"));
}

TEST(SharedLibrary, SaysWhyEachFileFailed) {
  SharedLibrary library("arithmetic", {"libabsent.so", ""});
  EXPECT_EQ(library.Find<void()>("malloc"), nullptr);
  EXPECT_THAT(library.status(),
              StatusIs(kFailed, AllOf(StartsWith("cannot open arithmetic: libabsent.so: "),
                                      HasSubstr("; the file name is empty"))));
  EXPECT_EQ(std::move(library).IntoOwner(), nullptr);
}

TEST(SharedLibrary, NamesTheFirstMissingSymbol) {
  SharedLibrary library("arithmetic", {"libm.so.6"});
  EXPECT_EQ(library.Find<void()>("first"), nullptr);
  EXPECT_EQ(library.Find<void()>("second"), nullptr);
  EXPECT_THAT(library.status(), StatusIs(kFailed, HasSubstr("as arithmetic: it has no first")));
}

TEST(SharedLibrary, OwnersOfOneLibraryAreEqual) {
  const auto owner = [](const char* file) { return SharedLibrary("", {file}).IntoOwner(); };
  EXPECT_EQ(owner("libm.so.6"), owner("libm.so.6"));
  EXPECT_NE(owner("libm.so.6"), owner("libc.so.6"));
}

}  // namespace
}  // namespace larder
