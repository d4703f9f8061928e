#include "tools/ctl/long_work.h"

#include "absl/strings/str_format.h"

namespace larder {

LongWork::LongWork() { HandleInterrupts("larder-ctl: interrupted; stopping without tidying up\n"); }

absl::Status LongWork::Report(std::string_view stage, double fraction) {
  if (WasInterrupted()) return absl::CancelledError("interrupted; nothing was kept");
  progress_.Update([&] { return absl::StrFormat("%s: %.0f%%", stage, 100 * fraction); });
  return absl::OkStatus();
}

absl::Status LongWork::ReportWritten(int64_t rows, int64_t total) {
  if (rows < total || WasInterrupted())
    return Report("Writing the rows", static_cast<double>(rows) / static_cast<double>(total));
  progress_.Show("Publishing");
  return absl::OkStatus();
}

}  // namespace larder
