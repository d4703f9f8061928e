#include "tools/run/run_fixture.h"

#include <algorithm>
#include <cstddef>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/model/report/stats.h"
#include "gmock/gmock.h"

namespace larder {

ProcessResult RunFixture::Shell(const std::string& script) const {
  return RunProcess({"env", "RUN=" + PathBesideThisBinary("../larder-run").value(),
                     "LARDER_CACHE_DIR=" + elsewhere_.PathOf("cache"), "sh", "-c",
                     absl::StrCat(ShellCommand({"cd", folder_.path()}), " || exit\n", script)})
      .value();
}

ProcessResult RunFixture::Run(const std::vector<std::string>& arguments) const {
  return Shell("exec \"$RUN\" " + ShellCommand(arguments));
}

RunStats RunFixture::Succeed(std::vector<std::string> arguments) const {
  const std::string stats = elsewhere_.Write("stats.json", "{}");
  arguments.push_back("--stats=" + stats);
  const ProcessResult result = Run(arguments);
  EXPECT_EQ(result.exit_status, 0) << ShellCommand(arguments);
  EXPECT_EQ(result.out + result.err, "");
  return ReadStats(stats).value();
}

void RunFixture::ExpectFailure(const std::vector<std::string>& arguments,
                               const std::vector<std::string>& words) const {
  SCOPED_TRACE(ShellCommand(arguments));
  const std::vector<std::string> before = folder_.List();
  const ProcessResult result = Run(arguments);
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, ::testing::StartsWith("larder-run: "));
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  for (const std::string& word : words) EXPECT_THAT(result.err, ::testing::HasSubstr(word));
  EXPECT_EQ(folder_.List(), before);
}

std::string RunFixture::Read(const std::string& path) const {
  return ReadFile(Absolute(path)).value();
}

Tensor RunFixture::ReadNpy(const std::string& path) const {
  const NpyReader reader = NpyReader::Open(Absolute(path)).value();
  return reader.ReadAll(reader.type()).value();
}

Tensor RunFixture::ReadScores(const std::string& path) const {
  const std::vector<std::string> lines = absl::StrSplit(Read(path), '\n', absl::SkipEmpty());
  std::vector<float> scores(lines.size() - 1);
  for (size_t i = 0; i < scores.size(); ++i) CHECK(absl::SimpleAtof(lines[i + 1], &scores[i]));
  return Tensor::Of<float>({std::ssize(scores), 1}, scores);
}

std::string RunFixture::Absolute(const std::string& path) const {
  return path.starts_with('/') ? path : folder_.PathOf(path);
}

}  // namespace larder
