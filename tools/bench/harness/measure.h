// Taking and summarising times.

#ifndef LARDER_TOOLS_BENCH_HARNESS_MEASURE_H_
#define LARDER_TOOLS_BENCH_HARNESS_MEASURE_H_

#include <chrono>
#include <string>
#include <vector>

namespace larder {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The least sample that `percent` of all do not exceed. There must be one.
double Percentile(std::vector<double> samples, int percent);

// Sleeps until any thread pool has stopped spinning, so that it takes no core from the next timing.
void LetThreadsSettle();

// In milliseconds, to about three digits.
std::string FormatMilliseconds(double seconds);

// "2.50x".
std::string FormatRatio(double ratio);

// "84.4%" for 0.844.
std::string FormatPercent(double share);

std::string CpuName();

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_MEASURE_H_
