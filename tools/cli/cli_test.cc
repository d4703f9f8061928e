#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "base/work_folder.h"
#include "flow/io/formats/text_table.h"
#include "tools/cli/command.h"
#include "tools/cli/process.h"
#include "tools/cli/progress.h"

ABSL_FLAG(int, some_count, 0, "A number.");
ABSL_FLAG(bool, fast, true, "A switch.");
ABSL_FLAG(std::vector<std::string>, names, {}, "A list.");

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

TEST(ParseFlags, TakesEachSpelling) {
  EXPECT_THAT(ParseFlags({"a", "--some-count", "-3", "-", "--nofast", "--names=x,y", "-names=z",
                          "--", "--fast"}),
              IsOkAndHolds(ElementsAre("a", "-", "--fast")));
  EXPECT_EQ(absl::GetFlag(FLAGS_some_count), -3);
  EXPECT_FALSE(absl::GetFlag(FLAGS_fast));
  EXPECT_THAT(absl::GetFlag(FLAGS_names), ElementsAre("x", "y", "z"));
}

TEST(ParseFlags, ReturnsItsErrors) {
  const auto refused = [](const char* message) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(message));
  };
  EXPECT_THAT(ParseFlags({"--other=1"}), refused("'--other=1': no such flag"));
  EXPECT_THAT(ParseFlags({"--nonames"}), refused("no such flag"));
  EXPECT_THAT(ParseFlags({"--names", "--fast"}), refused("'--names': needs a value"));
  EXPECT_THAT(ParseFlags({"--some_count=x"}), refused("some_count"));
}

TEST(ParseFlags, DropsNoEarlierValue) {
  const auto refused = IsRefused("--some_count takes one value, but got '1' and '2'");
  EXPECT_THAT(ParseFlags({"--some_count=1", "--some_count=2"}), refused);
  EXPECT_THAT(ParseFlags({"-some-count", "1", "a", "--some_count", "2"}), refused);
  EXPECT_THAT(ParseFlags({"--fast", "--nofast"}), IsRefused("--fast takes one value"));
  EXPECT_THAT(ParseFlags({"--fast=false", "--fast"}), IsRefused("--fast takes one value"));
  EXPECT_THAT(ParseFlags({"--flagfile=more.txt"}), IsRefused("no such flag"));
  LARDER_EXPECT_OK(ParseFlags({"--fast", "--fast=true", "--some_count=4", "--some_count=4"}));
  EXPECT_EQ(absl::GetFlag(FLAGS_some_count), 4);
}

TEST(RunCommandDeathTest, TurnsAnExceptionIntoOneLine) {
  const CommandSpec command = {
      .name = "tool",
      .run = [](absl::Span<const std::string>) -> absl::Status { throw std::bad_alloc(); }};
  const auto run = [&]() noexcept { RunCommand(command, 0, nullptr); };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(1), "^tool: out of memory\n$");
}

std::string ReadSome(int fd) {
  std::array<char, 100> text;
  return {text.data(),
          static_cast<size_t>(std::max<ssize_t>(read(fd, text.data(), text.size()), 0))};
}

TEST(ProgressLine, IsSilentInAPipe) {
  std::array<int, 2> ends;
  ASSERT_EQ(pipe(ends.data()), 0);
  const FileDescriptor reader(ends[0]);
  ProgressLine(FileDescriptor(ends[1]).get()).Show("working");
  EXPECT_EQ(ReadSome(reader.get()), "");
}

TEST(ProgressLine, ShowsAndErasesALineOnATerminal) {
  const FileDescriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  if (screen.get() < 0 || unlockpt(screen.get()) != 0) GTEST_SKIP() << "no pseudo-terminals here";
  const FileDescriptor terminal(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY));
  ASSERT_GE(terminal.get(), 0);
  ProgressLine(terminal.get()).Show("working");
  const std::string expected = "\r\x1b[Kworking\r\x1b[K";
  std::string shown;
  while (shown.size() < expected.size()) shown += ReadSome(screen.get());
  EXPECT_EQ(shown, expected);
}

TEST(TextTable, AlignsColumns) {
  const TextTable table = {{"a", "bb"}, {"\n", "c"}};
  EXPECT_EQ(FormatPlainTable(table), "a     bb\n\\x0a  c\n");
  EXPECT_EQ(FormatMarkdownTable(table), "| a    | bb |\n| ---- | -- |\n| \\x0a | c  |\n");
}

TEST(RunProcess, ReportsOutputAndHowItEnded) {
  const std::string awkward = "it's $HOME; `x`";
  LARDER_ASSERT_OK_AND_ASSIGN(
      const ProcessResult result,
      RunProcess({"sh", "-c", ShellCommand({"printf", "%s", awkward}) + "; echo bad >&2; exit 3"}));
  EXPECT_EQ(result.exit_status, 3);
  EXPECT_EQ(result.out, awkward);
  EXPECT_EQ(result.err, "bad\n");
  EXPECT_EQ(RunProcess({"sh", "-c", "kill -KILL $$"})->exit_status, -SIGKILL);
  EXPECT_THAT(RunProcess({"./no-such-program"}).status(), StatusIs(absl::StatusCode::kNotFound));
}

TEST(WorkFolder, GoesWithItsContentsUnlessKept) {
  const TempFolder parent;
  LARDER_ASSERT_OK(WriteFileAtomically(WorkFolder::Create(parent.path())->PathOf("file"), "text"));
  EXPECT_THAT(parent.List(), IsEmpty());
  WorkFolder::Create(parent.path())->Keep();
  EXPECT_THAT(parent.List(), SizeIs(1));
}

}  // namespace
}  // namespace larder
