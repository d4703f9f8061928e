#include "tools/bench/harness/jobs.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/bench/harness/measure.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

RunStats::Progress PointAt(const RunStats& stats, double share) {
  const auto count = static_cast<int>(share * stats.progress_size());
  return count == 0 ? RunStats::Progress() : stats.progress(count - 1);
}

}  // namespace

absl::StatusOr<FinishedJob> RunJob(const std::vector<std::string>& command) {
  const Stopwatch watch;
  LARDER_ASSIGN_OR_RETURN(ProcessResult result, RunProcess(command));
  if (result.exit_status != 0)
    return absl::InternalError(absl::StrCat(command[0], " failed: ", result.err));
  return FinishedJob{std::move(result.out), watch.seconds()};
}

absl::StatusOr<Stretch> Stretch::Of(const RunStats& stats, double from, double to) {
  const RunStats::Progress begin = PointAt(stats, from);
  const RunStats::Progress end = PointAt(stats, to);
  if (begin.batches() == end.batches())
    return absl::FailedPreconditionError("the run has too few batches to time a part of it");
  return Stretch{.first_batch = begin.batches(),
                 .batches = end.batches() - begin.batches(),
                 .seconds = (end.run_ms() - begin.run_ms()) / 1000,
                 .lookups = end.lookups() - begin.lookups(),
                 .fetches = end.store_reads() - begin.store_reads()};
}

absl::Status CheckPlacement(const RunStats& stats, std::string_view placement) {
  for (const RunStats::Table& table : stats.tables()) {
    if (table.placement() != placement)
      return absl::InternalError(absl::StrCat("table ", table.name(), " is not ", placement));
  }
  return absl::OkStatus();
}

}  // namespace larder
