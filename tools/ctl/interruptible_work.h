// Shows the progress of a long store command, and turns Ctrl-C into an error, so that the command
// can discard its unfinished work.

#ifndef LARDER_TOOLS_CTL_INTERRUPTIBLE_WORK_H_
#define LARDER_TOOLS_CTL_INTERRUPTIBLE_WORK_H_

#include "flow/model/store_jobs/store_progress.h"
#include "tools/cli/progress.h"

namespace larder {

// Once such an object has been created, the first SIGINT or SIGTERM only makes the job fail. A
// second signal ends the process at once. Not thread-safe.
class InterruptibleWork {
 public:
  InterruptibleWork();

  // Returns a callback that shows a job's progress, and returns Cancelled if there has been an
  // interrupt. It must not outlive this object.
  StoreProgress Reporter();

  // Erases the progress line, so that other output can be printed.
  void Finish() { progress_.Clear(); }

 private:
  ProgressLine progress_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_INTERRUPTIBLE_WORK_H_
