#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "flow/graph/import/import.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

TEST(DocumentationTest, ListsTheNativeOperators) {
  const std::string list = absl::StrJoin(graph::NativeOperators(), ", ");
  const std::string page = ReadFile("docs/reference/fallback.md").value();
  EXPECT_TRUE(absl::StrContains(absl::StrReplaceAll(page, {{",\n", ", "}}),
                                absl::StrCat("\n\n", list, "\n\n")))
      << "The list in docs/reference/fallback.md should be:\n\n"
      << list;
}

}  // namespace
}  // namespace larder
