#include "tools/cli/command.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <new>

#include "absl/flags/reflection.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status.h"
#include "base/version.h"
#include "flow/io/formats/text.h"
#include "tools/cli/group_flag.h"
#include "tools/cli/repeated_flag.h"

namespace larder {
namespace {

std::string_view command_name = "larder";

// Larder's own flags, by name. Abseil and other libraries also define flags, which mean nothing to
// Larder's users.
std::map<std::string_view, absl::CommandLineFlag*> OwnFlags() {
  std::map<std::string_view, absl::CommandLineFlag*> flags;
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (absl::StrContains(flag->Filename(), "tools/")) flags[name] = flag;
  }
  return flags;
}

std::string Help(const CommandSpec& command) {
  std::string text = absl::StrCat(command.usage, "\nFlags:\n");
  for (const auto& [name, flag] : OwnFlags()) {
    const std::string value = flag->DefaultValue();
    absl::StrAppend(&text, "  --", name, value.empty() ? "" : "=", value, "\n      ", flag->Help(),
                    "\n");
  }
  return text + "  --help\n      Prints this text.\n  --version\n      Prints the release.\n";
}

absl::Status BadFlag(std::string_view argument, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(Quoted(argument), ": ", cause));
}

// `values` holds what the earlier arguments gave each flag, so that a repeated flag never silently
// replaces an earlier value.
absl::Status SetFlag(absl::CommandLineFlag& flag, const std::string& value,
                     std::map<absl::CommandLineFlag*, std::string>& values) {
  const auto [entry, is_first] = values.try_emplace(&flag);
  std::string& total = entry->second;
  if (flag.IsOfType<std::vector<std::string>>()) {
    absl::StrAppend(&total, total.empty() ? "" : ",", value);
  } else if (flag.IsOfType<RepeatedFlag>()) {
    absl::StrAppend(&total, RepeatedFlag::kSeparator, value);
  } else if (is_first || flag.IsOfType<GroupFlag>()) {
    total = value;
  } else if (value != total) {
    return absl::InvalidArgumentError(absl::StrCat("--", flag.Name(), " takes one value, but got ",
                                                   Quoted(total), " and ", Quoted(value)));
  }
  std::string error;
  return flag.ParseFrom(total, &error) ? absl::OkStatus() : absl::InvalidArgumentError(error);
}

// Takes the flag at the front of `rest`, and its value if that is the next argument.
absl::Status TakeFlag(absl::Span<const std::string>& rest,
                      std::map<absl::CommandLineFlag*, std::string>& values) {
  const std::string_view argument = rest.front();
  rest.remove_prefix(1);
  const size_t equals = argument.find('=');
  const bool has_value = equals != std::string_view::npos;
  std::string name(absl::StripPrefix(argument.substr(1, equals - 1), "-"));
  std::ranges::replace(name, '-', '_');

  const auto flags = OwnFlags();
  const bool negated = !flags.contains(name) && !has_value && name.starts_with("no");
  const auto found = flags.find(std::string_view(name).substr(negated ? 2 : 0));
  if (found == flags.end() || (negated && !found->second->IsOfType<bool>())) {
    return BadFlag(argument, "no such flag; --help lists them");
  }
  absl::CommandLineFlag& flag = *found->second;
  std::string value;
  if (has_value) {
    value = argument.substr(equals + 1);
  } else if (flag.IsOfType<bool>()) {
    value = negated ? "false" : "true";
  } else if (!rest.empty() && !rest.front().starts_with("--")) {
    value = rest.front();
    rest.remove_prefix(1);
  } else {
    return BadFlag(argument, "needs a value");
  }
  return SetFlag(flag, value, values);
}

// `bazel run` starts a binary in its runfiles folder, so relative paths would not mean what the
// user intends. A process that merely inherits BUILD_WORKING_DIRECTORY is not in a runfiles folder,
// and stays where it is.
absl::Status ReturnToUsersFolder() {
  const char* const folder = std::getenv("BUILD_WORKING_DIRECTORY");
  std::string current(4096, '\0');
  if (folder == nullptr || getcwd(current.data(), current.size()) == nullptr ||
      !absl::StrContains(current, ".runfiles/") || chdir(folder) == 0) {
    return absl::OkStatus();
  }
  return FileErrorFromErrno(folder, "enter");
}

[[noreturn]] void ExitOnUncaughtException() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    PrintDiagnostic("internal error");
  } catch (const std::bad_alloc&) {
    // Formatting a message would need memory.
    std::fwrite(command_name.data(), 1, command_name.size(), stderr);
    std::fputs(": out of memory\n", stderr);
  } catch (const std::exception& error) {
    PrintDiagnostic(error.what());
  }
  std::_Exit(EXIT_FAILURE);
}

absl::Status Run(const CommandSpec& command, const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument == "--help" || argument == "-h") return Print(Help(command));
    if (argument == "--version") {
      return Print(absl::StrCat(command.name, " ", kLarderVersion, "\n"));
    }
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> others, ParseFlags(arguments));
  LARDER_RETURN_IF_ERROR(ReturnToUsersFolder());
  return command.run(others);
}

}  // namespace

int RunCommand(const CommandSpec& command, int argc, char** argv) {
  command_name = command.name;
  std::set_terminate(ExitOnUncaughtException);
  // With these signals ignored, a write to a closed pipe or past the file size limit fails with an
  // error that can be reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const absl::Status status = Run(command, {argv + std::min(argc, 1), argv + argc});
  if (status.ok()) return EXIT_SUCCESS;
  PrintDiagnostic(status.message());
  return EXIT_FAILURE;
}

absl::StatusOr<std::vector<std::string>> ParseFlags(absl::Span<const std::string> arguments) {
  std::vector<std::string> others;
  std::map<absl::CommandLineFlag*, std::string> values;
  while (!arguments.empty() && arguments.front() != "--") {
    if (arguments.front().size() > 1 && arguments.front().starts_with('-')) {
      LARDER_RETURN_IF_ERROR(TakeFlag(arguments, values));
    } else {
      others.push_back(arguments.front());
      arguments.remove_prefix(1);
    }
  }
  if (!arguments.empty()) others.insert(others.end(), arguments.begin() + 1, arguments.end());
  return others;
}

void PrintDiagnostic(std::string_view message) {
  std::fputs(absl::StrCat(command_name, ": ", Printable(Trimmed(message)), "\n").c_str(), stderr);
}

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return FileErrorFromErrno("standard output", "write");
}

}  // namespace larder
