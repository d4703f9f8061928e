// One model, loaded by Larder and by its rivals.

#ifndef LARDER_TOOLS_BENCH_CONTEST_H_
#define LARDER_TOOLS_BENCH_CONTEST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/signature.h"
#include "tools/bench/harness/duel.h"

namespace larder {

struct Contest {
  // Larder with resident tables, then ONNX Runtime.
  static absl::StatusOr<Contest> Load(const std::string& path, int threads);

  Signature signature;
  std::vector<Contestant> contestants;
};

// "p50 / p99", in milliseconds.
std::string FormatLatency(const std::vector<double>& seconds);

// Of the first contestant, over the fastest of the others, by their medians.
std::string FormatSpeedUp(const std::vector<std::vector<double>>& times);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_CONTEST_H_
