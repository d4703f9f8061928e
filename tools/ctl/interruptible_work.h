// Shows the progress of a long store command, and turns Ctrl-C into an error, so that the command
// can discard its unfinished work.

#ifndef LARDER_TOOLS_CTL_INTERRUPTIBLE_WORK_H_
#define LARDER_TOOLS_CTL_INTERRUPTIBLE_WORK_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "tools/cli/progress.h"

namespace larder {

// Once such an object has been created, the first SIGINT or SIGTERM only makes Report fail. A
// second signal ends the process at once. Not thread-safe.
class InterruptibleWork {
 public:
  InterruptibleWork();

  // Shows the progress of `stage`. Returns Cancelled if there has been an interrupt.
  absl::Status Report(std::string_view stage, double fraction);

  // Reports the rows written to a new generation. After the last row it shows "Publishing", since
  // the store still has work to do.
  absl::Status ReportWritten(int64_t rows, int64_t total);

  // Erases the progress line, so that other output can be printed.
  void Finish() { progress_.Clear(); }

 private:
  ProgressLine progress_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_INTERRUPTIBLE_WORK_H_
