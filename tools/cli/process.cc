#include "tools/cli/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/path.h"
#include "base/status.h"

namespace larder {
namespace {

absl::StatusOr<std::string> ReadFromStart(const FileDescriptor& fd) {
  return ReadFile(absl::StrCat("/proc/self/fd/", fd.get()));
}

}  // namespace

absl::StatusOr<ProcessResult> RunProcess(std::vector<std::string> command) {
  // Unlike pipes, files cannot fill up and stall the child.
  const FileDescriptor out(memfd_create("out", MFD_CLOEXEC));
  const FileDescriptor err(memfd_create("err", MFD_CLOEXEC));
  if (out.get() < 0 || err.get() < 0) return FileErrorFromErrno(command[0], "start");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.get(), STDERR_FILENO);

  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  errno = posix_spawnp(&child, command[0].c_str(), &actions, nullptr, argv.data(), environ);
  if (errno != 0) return FileErrorFromErrno(command[0], "start");
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child) {
    return FileErrorFromErrno(command[0], "wait for");
  }
  ProcessResult result{.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)};
  LARDER_ASSIGN_OR_RETURN(result.out, ReadFromStart(out));
  LARDER_ASSIGN_OR_RETURN(result.err, ReadFromStart(err));
  return result;
}

absl::StatusOr<std::string> PathBesideThisBinary(std::string_view relative) {
  LARDER_ASSIGN_OR_RETURN(const std::string self, RealPath("/proc/self/exe"));
  return RealPath(absl::StrCat(FolderOf(self), relative));
}

std::string ShellCommand(const std::vector<std::string>& command) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("%+,-./:=_", c);
  };
  return absl::StrJoin(command, " ", [&](std::string* out, const std::string& word) {
    *out += !word.empty() && std::ranges::all_of(word, plain)
                ? word
                : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
  });
}

}  // namespace larder
