// Helpers that the benchmarks share to take times, summarise them and format the results.

#ifndef LARDER_TOOLS_BENCH_HARNESS_MEASURE_H_
#define LARDER_TOOLS_BENCH_HARNESS_MEASURE_H_

#include <chrono>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace larder {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The smallest sample that at least `percent` percent of the samples do not exceed. `samples` must
// not be empty.
double Percentile(std::vector<double> samples, int percent);

// Sleeps until the thread pools of this process have stopped spinning, so that they take no core
// from the next timing. Gives up after 200 ms.
void LetThreadsSettle();

// In milliseconds, to about three digits.
std::string FormatMilliseconds(double seconds);

// Formats 2.5 as "2.50x".
std::string FormatRatio(double ratio);

// Formats 0.844 as "84.4%".
std::string FormatPercent(double share);

// Calls `round` until `seconds` have passed, and at least once.
absl::Status RepeatFor(double seconds, absl::FunctionRef<absl::Status()> round);

std::string CpuName();

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_MEASURE_H_
