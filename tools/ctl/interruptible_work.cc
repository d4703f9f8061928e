#include "tools/ctl/interruptible_work.h"

#include <string>
#include <string_view>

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

StoreProgress InterruptibleWork::Reporter() {
  return [this](std::string_view stage, double fraction) {
    if (WasInterrupted()) return absl::CancelledError("interrupted; nothing was kept");
    if (stage == kPublishingStage) {
      progress_.Show(std::string(stage));
    } else {
      progress_.Update([&] { return absl::StrFormat("%s: %.0f%%", stage, 100 * fraction); });
    }
    return absl::OkStatus();
  };
}

}  // namespace larder
