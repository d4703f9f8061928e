// The main function of every fuzz target. Its arguments are seed files.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/testing/fuzz.h"
#include "base/testing/fuzz_runner.h"

ABSL_FLAG(double, seconds, 1, "How long to go on mutating.");
ABSL_FLAG(uint64_t, seed, 1, "Chooses the series of mutations.");
ABSL_FLAG(std::string, replay, "", "Try only this file, in this process, as a debugger needs.");

namespace larder {

[[gnu::weak]] std::vector<std::string> FuzzSeeds() { return {}; }

namespace {

std::string MustRead(const std::string& path) {
  absl::StatusOr<std::string> contents = ReadFile(path);
  QCHECK_OK(contents.status());
  return *contents;
}

void ReportInput(const std::string& input) {
  constexpr size_t kMaxBytesPrinted = 4096;
  if (input.size() <= kMaxBytesPrinted) {
    std::printf("The input: \"%s\"\n", absl::CEscape(input).c_str());
  }
  const char* const outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  const std::string path = absl::StrCat(outputs == nullptr ? "." : outputs, "/failing_input");
  QCHECK_OK(WriteFileAtomically(path, input));
  std::printf("Saved as %s (after `bazel test`, in test.outputs beside the log) for --replay.\n",
              path.c_str());
}

int Fuzz(const std::vector<std::string>& seed_files) {
  if (const std::string replay = absl::GetFlag(FLAGS_replay); !replay.empty()) {
    const std::string input = MustRead(replay);
    return LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  }
  const auto make_seeds = [&] {
    std::vector<std::string> seeds = FuzzSeeds();
    for (const std::string& path : seed_files) seeds.push_back(MustRead(path));
    return seeds;
  };
  const FuzzOutcome outcome = RunFuzzer({.target = LLVMFuzzerTestOneInput,
                                         .make_seeds = make_seeds,
                                         .seed = absl::GetFlag(FLAGS_seed),
                                         .seconds = absl::GetFlag(FLAGS_seconds)});
  std::puts(absl::StrCat(outcome.inputs, " inputs with --seed=", absl::GetFlag(FLAGS_seed), ": ",
                         outcome.failure.empty() ? "no failure" : outcome.failure)
                .c_str());
  if (outcome.failing_input) ReportInput(*outcome.failing_input);
  return outcome.failure.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  return larder::Fuzz({arguments.begin() + 1, arguments.end()});
}
