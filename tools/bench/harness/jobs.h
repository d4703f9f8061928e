// Runs the binaries beside larder-bench as child processes, and reads their --stats reports.

#ifndef LARDER_TOOLS_BENCH_HARNESS_JOBS_H_
#define LARDER_TOOLS_BENCH_HARNESS_JOBS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/report/stats.h"

namespace larder {

struct FinishedJob {
  std::string out;
  double seconds = 0;  // From start to exit.
};

// Runs any program. Internal, with the program's standard error, unless it exits with 0.
absl::StatusOr<FinishedJob> RunJob(const std::vector<std::string>& command);

// The part of a run between two points of its report's `progress`.
struct Stretch {
  // `from` and `to` are shares of the run, from 0 to 1. Each is rounded down to a recorded point.
  // FailedPrecondition if they fall on the same point.
  static absl::StatusOr<Stretch> Of(const RunStats& stats, double from, double to);

  double seconds_per_batch() const { return seconds / static_cast<double>(batches); }

  int64_t first_batch = 0;
  int64_t batches = 0;
  double seconds = 0;
  int64_t lookups = 0;
  int64_t fetches = 0;
};

// Internal unless every table in the report has this placement.
absl::Status CheckPlacement(const RunStats& stats, std::string_view placement);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_JOBS_H_
