// Runs another program and captures its output, for the benchmarks, examples and tests that drive
// Larder's binaries.

#ifndef LARDER_TOOLS_CLI_PROCESS_H_
#define LARDER_TOOLS_CLI_PROCESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace larder {

struct ProcessResult {
  // The exit code, or the negated number of the signal that ended the process.
  int exit_status = 0;
  std::string out;
  std::string err;
};

// Runs `command` with empty standard input, and waits for it. The first word is a path, or is
// looked up in $PATH.
absl::StatusOr<ProcessResult> RunProcess(std::vector<std::string> command);

// Resolves `relative` against the folder of the running binary.
absl::StatusOr<std::string> PathBesideThisBinary(std::string_view relative);

// `command` as one would type it into a shell.
std::string ShellCommand(const std::vector<std::string>& command);

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_PROCESS_H_
