#include "flow/io/formats/text.h"

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/formats/text_output.h"

namespace larder {
namespace {

TEST(Text, TrimsNoBreakSpacesToo) { EXPECT_EQ(Trimmed(" \xC2\xA0\t1 2\xC2\xA0\r"), "1 2"); }

TEST(Text, QuotesOnOneShortLine) {
  EXPECT_EQ(Quoted("é\n\x1b\xff"), R"('é\x0a\x1b\xff')");
  EXPECT_EQ(Quoted(std::string(1000, 'x')), "'" + std::string(60, 'x') + "...'");
}

TEST(Text, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(Printable("€\xED\xA0\x80\xE0\x80\x80\xE2"), R"(€\xed\xa0\x80\xe0\x80\x80\xe2)");
}

TEST(TextOutput, AppearsOnlyAtCommit) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(TextOutput output, TextOutput::Create(folder.PathOf("out")));
  LARDER_ASSERT_OK(output.Append("text"));
  EXPECT_THAT(ReadFile(folder.PathOf("out")), StatusIs(absl::StatusCode::kNotFound));
  LARDER_ASSERT_OK(output.Commit());
  EXPECT_THAT(ReadFile(folder.PathOf("out")), IsOkAndHolds("text"));
}

TEST(TextOutput, WritesThroughALink) {
  const TempFolder folder;
  const std::string target = folder.Write("target", "old");
  ASSERT_EQ(symlink(target.c_str(), folder.PathOf("link").c_str()), 0);
  LARDER_ASSERT_OK_AND_ASSIGN(TextOutput output, TextOutput::Create(folder.PathOf("link")));
  LARDER_ASSERT_OK(output.Append("new"));
  LARDER_ASSERT_OK(output.Commit());
  EXPECT_THAT(ReadFile(target), IsOkAndHolds("new"));
}

TEST(TextOutput, AppendsToAnOpenDescriptor) {
  const TempFolder folder;
  const std::string log = folder.Write("log", "old ");
  const FileDescriptor fd(open(log.c_str(), O_WRONLY | O_APPEND));
  LARDER_ASSERT_OK_AND_ASSIGN(TextOutput output,
                              TextOutput::Create(absl::StrCat("/dev/fd/", fd.get())));
  LARDER_ASSERT_OK(output.Append("new"));
  EXPECT_THAT(ReadFile(log), IsOkAndHolds("old new"));
}

}  // namespace
}  // namespace larder
