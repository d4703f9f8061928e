#include "tools/bench/beyond_memory/timed_run.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <string>
#include <string_view>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
#include "tools/cli/interrupts.h"

namespace larder {
namespace {

// Asking a server for its counts takes it about a millisecond.
constexpr double kMarksPerRun = 200;

absl::StatusOr<int64_t> PeakResidentBytesOf(pid_t process) {
  constexpr std::string_view kLabel = "VmHWM:";
  LARDER_ASSIGN_OR_RETURN(const std::string status,
                          ReadFile(absl::StrCat("/proc/", process, "/status")));
  const size_t at = status.find(kLabel);
  if (at == std::string::npos) return absl::InternalError("the contestant's process has ended");
  return std::atoll(&status[at + kLabel.size()]) * 1024;
}

}  // namespace

double TimedRun::Stretch::RowsPerSecond() const {
  return static_cast<double>(to.rows - from.rows) / (to.seconds - from.seconds);
}

std::optional<double> TimedRun::Stretch::HitRate() const {
  if (to.counts.lookups == from.counts.lookups) return std::nullopt;
  return (to.counts.hits - from.counts.hits) / (to.counts.lookups - from.counts.lookups);
}

TimedRun::Stretch TimedRun::FirstTenth() const {
  return {marks.front(),
          *std::ranges::lower_bound(marks, 0.1 * marks.back().seconds, {}, &Mark::seconds)};
}

TimedRun::Stretch TimedRun::LastTenth() const {
  return {std::ranges::upper_bound(marks, 0.9 * marks.back().seconds, {}, &Mark::seconds)[-1],
          marks.back()};
}

std::optional<double> TimedRun::SecondsToReach(double hit_rate) const {
  for (size_t i = 1; i < marks.size(); ++i) {
    if (Stretch{marks[i - 1], marks[i]}.HitRate() >= hit_rate) return marks[i].seconds;
  }
  return std::nullopt;
}

absl::StatusOr<TimedRun> RunFor(double seconds, const Stopwatch& since_start, Scorer& scorer,
                                DlrmRequests& requests, double interval) {
  const auto draw = [&] { return requests.NextBatch(kTimedBatchRows); };
  TimedRun run = {.marks = {{}}};
  std::future<std::vector<Tensor>> next = std::async(std::launch::async, draw);
  int64_t rows = 0;
  double due = 0;
  do {
    if (WasInterrupted()) return absl::CancelledError("interrupted");
    const std::vector<Tensor> batch = next.get();
    next = std::async(std::launch::async, draw);
    std::this_thread::sleep_for(std::chrono::duration<double>(due - since_start.seconds()));
    due = std::min(since_start.seconds() + interval, seconds);
    LARDER_RETURN_IF_ERROR(scorer.Score(batch).status());
    rows += kTimedBatchRows;
    const double now = since_start.seconds();
    if (now < std::min(seconds, run.marks.back().seconds + seconds / kMarksPerRun)) continue;
    LARDER_ASSIGN_OR_RETURN(const LookupCounts counts, scorer.CountLookups());
    run.marks.push_back({now, rows, counts});
  } while (run.marks.back().rows == 0 || run.marks.back().seconds < seconds);
  LARDER_ASSIGN_OR_RETURN(run.peak_resident_bytes, PeakResidentBytesOf(scorer.process()));
  return run;
}

}  // namespace larder
