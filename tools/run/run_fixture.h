// For tests that go through the real larder-run.

#ifndef LARDER_TOOLS_RUN_RUN_FIXTURE_H_
#define LARDER_TOOLS_RUN_RUN_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/testing/temp_folder.h"
#include "device/tensor.h"
#include "gtest/gtest.h"
#include "tools/cli/process.h"
#include "tools/run/stats.pb.h"

namespace larder {

// Relative paths are inside `folder_`. The compile cache is elsewhere, and starts empty.
class RunFixture : public ::testing::Test {
 protected:
  // Runs `script` in a shell, in which "$RUN" is the binary.
  ProcessResult Shell(const std::string& script) const;
  ProcessResult Run(const std::vector<std::string>& arguments) const;

  // Expects a quiet success, and returns what --stats reports.
  RunStats Succeed(std::vector<std::string> arguments) const;

  // Expects status 1, one line that holds each of `words`, and no new file.
  void ExpectFailure(const std::vector<std::string>& arguments,
                     const std::vector<std::string>& words) const;

  std::string Read(const std::string& path) const;
  Tensor ReadNpy(const std::string& path) const;
  // The numbers of a one-column CSV file.
  Tensor ReadScores(const std::string& path) const;

  TempFolder folder_;

 private:
  std::string Absolute(const std::string& path) const;

  TempFolder elsewhere_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_RUN_RUN_FIXTURE_H_
