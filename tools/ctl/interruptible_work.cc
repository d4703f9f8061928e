#include "tools/ctl/interruptible_work.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_format.h"
#include "tools/cli/interrupts.h"

namespace larder {

InterruptibleWork::InterruptibleWork() {
  // The deferral lasts until the process ends, because an interrupt after the generation is
  // published must not report a failure.
  static const absl::NoDestructor<DeferInterrupts> deferral(1);
  HandleInterrupts("larder-ctl: interrupted twice; stopping without tidying up\n");
}

absl::Status InterruptibleWork::Report(std::string_view stage, double fraction) {
  if (WasInterrupted()) return absl::CancelledError("interrupted; nothing was kept");
  progress_.Update([&] { return absl::StrFormat("%s: %.0f%%", stage, 100 * fraction); });
  return absl::OkStatus();
}

absl::Status InterruptibleWork::ReportWritten(int64_t rows, int64_t total) {
  if (rows < total || WasInterrupted())
    return Report("Writing the rows", static_cast<double>(rows) / static_cast<double>(total));
  progress_.Show("Publishing");
  return absl::OkStatus();
}

}  // namespace larder
