// What every binary's main function does.

#ifndef LARDER_TOOLS_CLI_COMMAND_H_
#define LARDER_TOOLS_CLI_COMMAND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

struct Command {
  std::string_view name;
  // What --help prints above the flags.
  std::string usage;
  // Gets the arguments that are not flags.
  absl::Status (*run)(absl::Span<const std::string> arguments);
};

// Sets the flags, moves to the user's folder under `bazel run`, runs the command and returns the
// exit status. Any failure, a closed pipe or a lack of memory included, is one line on standard
// error.
int RunCommand(const Command& command, int argc, char** argv);

// Sets the Abseil flags that files under tools/ define, and returns the other arguments. Unlike
// Abseil's parser it returns its errors and drops no value: a repeated list flag keeps them all, a
// GroupFlag is set to each in turn, and any other flag that is given two values is an error.
absl::StatusOr<std::vector<std::string>> ParseFlags(absl::Span<const std::string> arguments);

// Writes one line to standard error, after the command's name.
void PrintDiagnostic(std::string_view message);

// Writes to standard output at once.
absl::Status Print(std::string_view text);

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_COMMAND_H_
