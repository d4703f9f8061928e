#include "tools/ctl/long_work.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "absl/strings/str_format.h"

namespace larder {
namespace {

std::atomic<bool> interrupted = false;

void OnSignal(int /*signal*/) {
  if (!interrupted.exchange(true)) return;
  constexpr std::string_view kLine = "larder-ctl: interrupted twice; stopping without tidying up\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kLine.data(), kLine.size());
  _exit(EXIT_FAILURE);
}

}  // namespace

LongWork::LongWork() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, OnSignal);
}

absl::Status LongWork::Report(std::string_view stage, double fraction) {
  if (interrupted) return absl::CancelledError("interrupted; nothing was kept");
  progress_.Update([&] { return absl::StrFormat("%s: %.0f%%", stage, 100 * fraction); });
  return absl::OkStatus();
}

absl::Status LongWork::ReportWritten(int64_t rows, int64_t total) {
  if (rows < total || interrupted)
    return Report("Writing the rows", static_cast<double>(rows) / static_cast<double>(total));
  progress_.Show("Publishing");
  return absl::OkStatus();
}

}  // namespace larder
