#include "tools/bench/harness/measure.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"

namespace larder {
namespace {

// Counts the threads of this process that run or wait for a core, the caller included.
int CountRunningThreads() {
  const std::string folder = "/proc/self/task/";
  int running = 0;
  for (const std::string& id : ListFolder(folder).value_or(std::vector<std::string>())) {
    // The state follows the thread's name, which is in parentheses.
    const std::string stat = ReadFile(absl::StrCat(folder, id, "/stat")).value_or("");
    running += absl::StrContains(stat, ") R ") ? 1 : 0;
  }
  return running;
}

}  // namespace

double Percentile(std::vector<double> samples, int percent) {
  std::ranges::sort(samples);
  const size_t rank = (samples.size() * percent + 99) / 100;
  return samples[std::max<size_t>(rank, 1) - 1];
}

void LetThreadsSettle() {
  constexpr double kLongestWait = 0.2;
  for (const Stopwatch watch; CountRunningThreads() > 1 && watch.seconds() < kLongestWait;)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

std::string FormatMilliseconds(double seconds) {
  const double ms = 1000 * seconds;
  int decimals = 3;
  for (double limit = 1; decimals > 0 && ms >= limit; limit *= 10) --decimals;
  return absl::StrFormat("%.*f", decimals, ms);
}

std::string FormatRatio(double ratio) { return absl::StrFormat("%.2fx", ratio); }

std::string FormatPercent(double share) { return absl::StrFormat("%.1f%%", 100 * share); }

absl::Status RepeatFor(double seconds, absl::FunctionRef<absl::Status()> round) {
  const Stopwatch watch;
  do {
    LARDER_RETURN_IF_ERROR(round());
  } while (watch.seconds() < seconds);
  return absl::OkStatus();
}

std::string CpuName() {
  const std::string info = ReadFile("/proc/cpuinfo").value_or("");
  for (const std::string_view line : absl::StrSplit(info, '\n')) {
    if (line.starts_with("model name")) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "Unknown CPU";
}

}  // namespace larder
