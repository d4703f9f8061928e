// How the jobs in this folder report their progress, and how their callers cancel them.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_STORE_PROGRESS_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_STORE_PROGRESS_H_

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"

namespace larder {

// Called on the job's own thread with the stage that the job is in, and the fraction of that stage
// that is done. An error ends the job, which then discards its unfinished work. It may be null.
using StoreProgress = std::function<absl::Status(std::string_view stage, double fraction)>;

// The last stage of a new generation, after its last row. It is not reported again as it goes on.
inline constexpr std::string_view kPublishingStage = "Publishing";

// Returns a callback that takes the fraction done of one stage. `progress` and `stage` must outlive
// the result.
inline auto StageReporter(const StoreProgress& progress, std::string_view stage) {
  return [&progress, stage](double fraction) {
    return progress ? progress(stage, fraction) : absl::OkStatus();
  };
}

// Returns a callback that takes how many of `total` rows are written. Once all are, it reports
// `then` as the stage. `progress` and `then` must outlive the result.
inline auto RowReporter(const StoreProgress& progress, int64_t total,
                        std::string_view then = kPublishingStage) {
  return [&progress, total, then](int64_t rows) {
    if (rows >= total) return StageReporter(progress, then)(1);
    return StageReporter(progress, "Writing the rows")(static_cast<double>(rows) /
                                                       static_cast<double>(total));
  };
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_STORE_PROGRESS_H_
