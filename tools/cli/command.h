// The shared main function of Larder's binaries: it parses flags, prints --help, and turns a
// failure into one line on standard error and an exit status.

#ifndef LARDER_TOOLS_CLI_COMMAND_H_
#define LARDER_TOOLS_CLI_COMMAND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

struct CommandSpec {
  std::string_view name;
  // What --help prints above the flags.
  std::string usage;
  // Receives the arguments that are not flags.
  absl::Status (*run)(absl::Span<const std::string> arguments);
};

// Sets the flags, moves to the user's folder under `bazel run`, runs the command and returns the
// exit status. Any failure, a closed pipe or a lack of memory included, is one line on standard
// error.
int RunCommand(const CommandSpec& command, int argc, char** argv);

// Sets the Abseil flags that files under tools/ define, and returns the other arguments. Unlike
// Abseil's parser, this function returns its errors and never drops a value: a repeated list flag
// keeps all its values, a GroupFlag is set to each value in turn, and any other flag that is given
// two different values is an error.
absl::StatusOr<std::vector<std::string>> ParseFlags(absl::Span<const std::string> arguments);

// Writes one line to standard error, after the command's name.
void PrintDiagnostic(std::string_view message);

// Writes to standard output, and flushes it.
absl::Status Print(std::string_view text);

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_COMMAND_H_
