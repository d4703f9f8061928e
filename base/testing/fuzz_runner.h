#ifndef LARDER_BASE_TESTING_FUZZ_RUNNER_H_
#define LARDER_BASE_TESTING_FUZZ_RUNNER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace larder {

struct FuzzOptions {
  std::function<int(const uint8_t* data, size_t size)> target;
  std::function<std::vector<std::string>()> make_seeds;
  uint64_t seed = 1;
  // Mutation goes on until both have passed, so that a slow machine still tries something.
  double seconds = 1;
  int64_t min_mutations = 100;
  // An input that takes longer is a hang.
  unsigned hang_seconds = 30;
};

struct FuzzOutcome {
  int64_t inputs = 0;
  std::string failure;  // Empty if all went well.
  std::optional<std::string> failing_input;
};

// Tries the seeds and then mutations of them. It does so in a child process, and therefore knows
// the input behind any kind of death. Call it before the process starts threads.
FuzzOutcome RunFuzzer(const FuzzOptions& options);

}  // namespace larder

#endif  // LARDER_BASE_TESTING_FUZZ_RUNNER_H_
