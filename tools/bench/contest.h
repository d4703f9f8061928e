// Loads one model in both Larder and ONNX Runtime, and formats the timings that compare them.

#ifndef LARDER_TOOLS_BENCH_CONTEST_H_
#define LARDER_TOOLS_BENCH_CONTEST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/signature.h"
#include "tools/bench/harness/time_in_turns.h"

namespace larder {

struct Contest {
  // The first contestant is Larder with resident tables, and the second is ONNX Runtime.
  static absl::StatusOr<Contest> Load(const std::string& path, int threads);

  Signature signature;
  std::vector<Contestant> contestants;
};

// Formats the times as "p50 / p99", in milliseconds.
std::string FormatLatency(const std::vector<double>& seconds);

// Formats the speed-up of the first contestant over the fastest other contestant, by their median
// times.
std::string FormatSpeedUp(const std::vector<std::vector<double>>& times);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_CONTEST_H_
