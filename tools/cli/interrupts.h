// Ctrl-C, and the request to terminate.

#ifndef LARDER_TOOLS_CLI_INTERRUPTS_H_
#define LARDER_TOOLS_CLI_INTERRUPTS_H_

#include <limits>

namespace larder {

// From now on, either ends the process at once with `line`, a literal, on standard error.
void HandleInterrupts(const char* line);

// While it lives, the first `count` interrupts are only noted. One lives at a time.
class DeferInterrupts {
 public:
  explicit DeferInterrupts(int count = std::numeric_limits<int>::max());
  DeferInterrupts(const DeferInterrupts&) = delete;
  DeferInterrupts& operator=(const DeferInterrupts&) = delete;
  ~DeferInterrupts();
};

// Whether one was noted.
bool WasInterrupted();

}  // namespace larder

#endif  // LARDER_TOOLS_CLI_INTERRUPTS_H_
