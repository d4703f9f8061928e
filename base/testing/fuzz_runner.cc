#include "base/testing/fuzz_runner.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/testing/fuzz_mutator.h"

namespace larder {
namespace {

// Memory that the child writes, and the parent reads once the child has ended.
struct Progress {
  int64_t inputs;
  bool in_target;
  size_t size;
  std::array<char, size_t{64} << 20> input;
};

void Try(const FuzzOptions& options, const std::string& input, Progress& progress) {
  CHECK_LE(input.size(), progress.input.size()) << "the input is too long";
  std::ranges::copy(input, progress.input.begin());
  progress.size = input.size();
  ++progress.inputs;
  // With no spare capacity or terminator, ASan sees a read one byte too far.
  const std::vector<uint8_t> exact(input.begin(), input.end());
  const uint8_t nothing = 0;
  progress.in_target = true;
  alarm(options.hang_seconds);
  options.target(exact.empty() ? &nothing : exact.data(), exact.size());
  alarm(0);
  progress.in_target = false;
}

// Being noexcept, it cannot unwind into the child's copy of the caller.
[[noreturn]] void RunChild(const FuzzOptions& options, Progress& progress) noexcept {
  {
    std::vector<std::string> seeds = options.make_seeds();
    CHECK(!seeds.empty()) << "define larder::FuzzSeeds, or give the rule seed files";
    for (const std::string& seed : seeds) Try(options, seed, progress);
    FuzzMutator mutator(std::move(seeds), options.seed);
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::duration<double>(options.seconds);
    for (int64_t i = 0; i < options.min_mutations || std::chrono::steady_clock::now() < end; ++i) {
      Try(options, mutator.Next(), progress);
    }
  }
  std::exit(EXIT_SUCCESS);  // Not _exit, which would skip the leak check.
}

std::string DescribeFailure(int wait_status, const Progress& progress) {
  if (WIFSIGNALED(wait_status)) {
    if (WTERMSIG(wait_status) == SIGALRM) return "the target hung";
    return absl::StrCat("the target died: ", strsignal(WTERMSIG(wait_status)));
  }
  if (WEXITSTATUS(wait_status) == 0 && !progress.in_target) return "";
  return absl::StrCat("the target exited with status ", WEXITSTATUS(wait_status));
}

}  // namespace

FuzzOutcome RunFuzzer(const FuzzOptions& options) {
  void* const shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  PCHECK(shared != MAP_FAILED);
  Progress& progress = *static_cast<Progress*>(shared);
  std::fflush(nullptr);
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0) RunChild(options, progress);

  int wait_status = 0;
  PCHECK(TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0)) == child);
  FuzzOutcome outcome{.inputs = progress.inputs, .failure = DescribeFailure(wait_status, progress)};
  if (progress.in_target) outcome.failing_input.emplace(progress.input.data(), progress.size);
  munmap(shared, sizeof(Progress));
  return outcome;
}

}  // namespace larder
