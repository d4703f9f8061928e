#include <unistd.h>

#include <cstdlib>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/testing/fuzz_mutator.h"
#include "base/testing/fuzz_runner.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

std::vector<std::string> Series(uint64_t seed) {
  FuzzMutator mutator({"the first original", "", "another"}, seed);
  std::vector<std::string> series(1000);
  for (std::string& input : series) input = mutator.Next();
  return series;
}

FuzzOptions Fuzzing(void (*target)(std::string_view)) {
  return {.target =
              [target](const uint8_t* data, size_t size) {
                target({reinterpret_cast<const char*>(data), size});
                return 0;
              },
          .make_seeds = [] { return std::vector<std::string>{"size=12;"}; },
          .seconds = 0,
          .min_mutations = 20'000};
}

TEST(FuzzMutatorTest, IsVariedAndRepeatable) {
  const std::vector<std::string> series = Series(1);
  EXPECT_EQ(series, Series(1));
  EXPECT_NE(series, Series(2));
  EXPECT_GT(std::set(series.begin(), series.end()).size(), series.size() / 2);
}

TEST(FuzzRunnerTest, PassesASoundTarget) {
  const FuzzOutcome outcome = RunFuzzer(Fuzzing([](std::string_view) {}));
  EXPECT_EQ(outcome.failure, "");
  EXPECT_EQ(outcome.inputs, 20'001);
  EXPECT_FALSE(outcome.failing_input.has_value());
}

TEST(FuzzRunnerTest, FindsAPlantedBugAndKeepsItsInput) {
  const FuzzOutcome outcome = RunFuzzer(Fuzzing([](std::string_view input) {
    if (input.starts_with("size=2147483648")) std::abort();
  }));
  EXPECT_EQ(outcome.failure, "the target died: Aborted");
  EXPECT_TRUE(outcome.failing_input.value_or("").starts_with("size=2147483648"));
}

TEST(FuzzRunnerTest, AnEarlyExitIsAFailure) {
  const FuzzOutcome outcome = RunFuzzer(Fuzzing([](std::string_view) { _exit(0); }));
  EXPECT_EQ(outcome.failure, "the target exited with status 0");
}

TEST(FuzzRunnerTest, EndsAHang) {
  FuzzOptions options = Fuzzing([](std::string_view) { pause(); });
  options.hang_seconds = 1;
  const FuzzOutcome outcome = RunFuzzer(options);
  EXPECT_EQ(outcome.failure, "the target hung");
  EXPECT_EQ(outcome.failing_input, "size=12;");
}

}  // namespace
}  // namespace larder
