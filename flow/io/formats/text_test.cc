#include "flow/io/formats/text.h"

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/formats/text_input.h"
#include "flow/io/formats/text_output.h"

namespace larder {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;

absl::StatusOr<std::string> Decode(std::string_view bytes) {
  const TempFolder folder;
  LARDER_ASSIGN_OR_RETURN(TextInput input, TextInput::Open(folder.Write("in", bytes)));
  while (!input.at_end()) LARDER_RETURN_IF_ERROR(input.ReadMore());
  return std::string(input.text());
}

TEST(Text, TrimsNoBreakSpacesToo) { EXPECT_EQ(Trimmed(" \xC2\xA0\t1 2\xC2\xA0\r"), "1 2"); }

TEST(Text, QuotesOnOneShortLine) {
  EXPECT_EQ(Quoted("é\n\x1b\xff"), R"('é\x0a\x1b\xff')");
  EXPECT_EQ(Quoted(std::string(1000, 'x')), "'" + std::string(60, 'x') + "...'");
}

TEST(Text, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(Printable("€\xED\xA0\x80\xE0\x80\x80\xE2"), R"(€\xed\xa0\x80\xe0\x80\x80\xe2)");
}

TEST(TextInput, DecodesEachEncoding) {
  EXPECT_THAT(Decode("\xEF\xBB\xBFxé"), IsOkAndHolds("xé"));
  EXPECT_THAT(Decode("\xFF\xFEx\0\xE9\0"s), IsOkAndHolds("xé"));
  EXPECT_THAT(Decode("\xFE\xFF\0x\x20\xAC"s), IsOkAndHolds("x€"));
  EXPECT_THAT(Decode("x\0y\0"s), IsOkAndHolds("xy"));
  EXPECT_THAT(Decode("\xAC\x20\n\0x\0"s), IsOkAndHolds("€\nx"));
  EXPECT_THAT(Decode("\x4E\0\0\n"s), IsOkAndHolds("\u4E00\n"));
  EXPECT_THAT(Decode(""), IsOkAndHolds(""));
}

TEST(TextInput, JoinsSurrogatesAcrossBlocks) {
  std::string bytes = "\xFF\xFE";
  std::string expected;
  for (int i = 0; i < 100'000; ++i) {
    bytes += "\x3D\xD8\x00\xDE"s;
    expected += "\xF0\x9F\x98\x80";
  }
  EXPECT_TRUE(Decode(bytes).value_or("") == expected);
}

TEST(TextInput, SaysWhatItCannotRead) {
  EXPECT_THAT(Decode("\xFF\xFEx\0y"s), StatusIs(absl::StatusCode::kDataLoss));
  EXPECT_THAT(Decode("PK\x03\x04"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("xlsx")));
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
