// Connects a scoring or training job to the terminal that a binary runs in.

#ifndef LARDER_TOOLS_FLAGS_TERMINAL_OBSERVER_H_
#define LARDER_TOOLS_FLAGS_TERMINAL_OBSERVER_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "flow/model/report/job_observer.h"
#include "tools/cli/command.h"
#include "tools/cli/interrupts.h"
#include "tools/cli/progress.h"
#include "tools/flags/flags.h"

namespace larder {

// Results go to standard output; progress, warnings and --explain_miss go to standard error. If the
// binary has called HandleInterrupts, Ctrl-C lets the job save its work before it ends.
class TerminalObserver final : public JobObserver {
 public:
  void OnModelLoaded(const LoadReport& report) override { ExplainMissIfAsked(report); }

  absl::Status OnResult(std::string_view lines) override {
    progress_.Clear();
    return Print(lines);
  }

  void OnWarning(std::string_view message) override {
    progress_.Clear();
    PrintDiagnostic(absl::StrCat("warning: ", message));
  }

  void OnProgress(absl::FunctionRef<std::string()> describe) override {
    progress_.Update(describe);
  }

  void OnUnsavedWork(bool has_unsaved_work) override {
    if (!has_unsaved_work) {
      deferral_.reset();
    } else if (!deferral_.has_value()) {
      deferral_.emplace();
    }
  }

  bool ShouldStop() override { return WasInterrupted(); }

 private:
  ProgressLine progress_;
  std::optional<DeferInterrupts> deferral_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_FLAGS_TERMINAL_OBSERVER_H_
