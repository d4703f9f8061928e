// Work that shows its progress, and tidies up when it is interrupted.

#ifndef LARDER_TOOLS_CTL_LONG_WORK_H_
#define LARDER_TOOLS_CTL_LONG_WORK_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "tools/cli/progress.h"

namespace larder {

// Once one has been made, the first SIGINT or SIGTERM only makes Report fail. The second ends the
// process at once. Not thread-safe.
class LongWork {
 public:
  LongWork();

  // Cancelled after an interrupt.
  absl::Status Report(std::string_view stage, double fraction);

  // For the rows of a new generation. The store has work left after the last of them.
  absl::Status ReportWritten(int64_t rows, int64_t total);

  // Makes way for other output.
  void Finish() { progress_.Clear(); }

 private:
  Progress progress_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_LONG_WORK_H_
