// Sends a contestant batch after batch of fresh requests, and records how its speed and its hit
// rate change as its caches fill.

#ifndef LARDER_TOOLS_BENCH_BEYOND_MEMORY_TIMED_RUN_H_
#define LARDER_TOOLS_BENCH_BEYOND_MEMORY_TIMED_RUN_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/harness/measure.h"

namespace larder {

inline constexpr int64_t kTimedBatchRows = 2048;

// Counts since a contestant started. Both are 0 if it keeps no counts.
struct LookupCounts {
  double lookups = 0;
  double hits = 0;
};

// A contestant that has loaded a synthetic DLRM.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // Returns a vector with a score for each row.
  virtual absl::StatusOr<Tensor> Score(absl::Span<const Tensor> inputs) = 0;
  virtual absl::StatusOr<LookupCounts> CountLookups() { return LookupCounts(); }
  // The process that does the scoring.
  virtual pid_t process() const = 0;
};

struct TimedRun {
  // The totals at the end of a batch.
  struct Mark {
    double seconds = 0;
    int64_t rows = 0;
    LookupCounts counts;
  };

  // The part of the run between two marks.
  struct Stretch {
    double RowsPerSecond() const;
    // Nullopt if the contestant keeps no counts.
    std::optional<double> HitRate() const;

    Mark from;
    Mark to;
  };

  // The shortest stretches at the start and at the end that last a tenth of the run.
  Stretch FirstTenth() const;
  Stretch LastTenth() const;
  // The end of the first stretch between neighbouring marks that had this hit rate, if any had.
  std::optional<double> SecondsToReach(double hit_rate) const;

  // At least two. The first is the moment at which the contestant was started.
  std::vector<Mark> marks;
  int64_t peak_resident_bytes = 0;
};

// Scores batches until `since_start` shows `seconds`, and at least one batch. Each batch is drawn
// while the batch before it is scored, and sent no sooner than `interval` seconds after that batch.
// Cancelled after an interrupt that was deferred.
absl::StatusOr<TimedRun> RunFor(double seconds, const Stopwatch& since_start, Scorer& scorer,
                                DlrmRequests& requests, double interval);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_BEYOND_MEMORY_TIMED_RUN_H_
