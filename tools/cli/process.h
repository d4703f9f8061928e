// Running another program.

#ifndef LARDER_TOOLS_CLI_PROCESS_H_
#define LARDER_TOOLS_CLI_PROCESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace larder {

struct ProcessResult {
  // Minus the signal's number if one ended it.
  int exit_status = 0;
  std::string out;
  std::string err;
};

// Waits for `command`, whose first word is a path or is looked up in $PATH. Its input is empty.
absl::StatusOr<ProcessResult> RunProcess(std::vector<std::string> command);

// `relative`, from the folder of the running binary.
absl::StatusOr<std::string> PathBesideThisBinary(std::string_view relative);

// `command` as one would type it into a shell.
std::string ShellCommand(const std::vector<std::string>& command);

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_PROCESS_H_
