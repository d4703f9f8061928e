// Handles SIGINT (Ctrl-C) and SIGTERM in the command-line binaries. An interrupt normally ends the
// process at once, but can be deferred while there is work to save or to clean up.

#ifndef LARDER_TOOLS_CLI_INTERRUPTS_H_
#define LARDER_TOOLS_CLI_INTERRUPTS_H_

#include <limits>

namespace larder {

// Installs handlers with which either signal writes `line` to standard error and ends the process
// at once. `line` must be a string literal.
void HandleInterrupts(const char* line);

// While this object exists, the first `count` interrupts do not end the process, and are only
// recorded for WasInterrupted. At most one such object may exist at a time.
class DeferInterrupts {
 public:
  explicit DeferInterrupts(int count = std::numeric_limits<int>::max());
  DeferInterrupts(const DeferInterrupts&) = delete;
  DeferInterrupts& operator=(const DeferInterrupts&) = delete;
  ~DeferInterrupts();
};

// Whether an interrupt has arrived and been deferred.
bool WasInterrupted();

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_INTERRUPTS_H_
