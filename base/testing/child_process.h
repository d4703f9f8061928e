// Runs part of a test in a forked child process, and waits for the child's result.

#ifndef LARDER_BASE_TESTING_CHILD_PROCESS_H_
#define LARDER_BASE_TESTING_CHILD_PROCESS_H_

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

#include "absl/log/check.h"
#include "gtest/gtest.h"

namespace larder {

inline pid_t Spawn(const std::function<void()>& body) {
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child > 0) return child;
  body();
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

// Returns the child's exit code, or minus the signal that killed it. 0 means that the child ran to
// its end and met its expectations.
inline int Wait(pid_t child) {
  int status = 0;
  PCHECK(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace larder

#endif  // LARDER_BASE_TESTING_CHILD_PROCESS_H_
