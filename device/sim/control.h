// A test's hand on a simulated device.

#ifndef LARDER_DEVICE_SIM_CONTROL_H_
#define LARDER_DEVICE_SIM_CONTROL_H_

#include <array>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "absl/status/status.h"

namespace larder {

enum class SimCall : uint8_t {
  kAllocate,  // Context::Allocate. An injected fault is ResourceExhausted.
  kCopy,      // Stream::Copy. An injected fault is Internal.
  kLaunch,    // A row kernel or a compute kernel. An injected fault is Internal.
};

// Counts, fails and holds the calls of every device that was opened with it. A copy or launch
// counts when its stream reaches it, and not at all if a failed stream skips it. Thread-safe.
class SimControl {
 public:
  // Lets the next `successes` calls pass and fails the `failures` after them. Replaces the previous
  // plan for `call`, so no failures cancels it.
  void FailAfter(SimCall call, int64_t successes, int64_t failures = 1);

  // From now until Release, a stream or thread that reaches such a call stops before it. Release
  // before a held stream is synchronised or destroyed.
  void Hold(SimCall call);
  void Release(SimCall call);

  // Blocks until something has stopped before such a call.
  void AwaitHeld(SimCall call);

  // The calls that have begun, and how many of them were made to fail.
  int64_t count(SimCall call) const;
  int64_t fault_count(SimCall call) const;

  // What the device does before each call: waits while it is held, and returns any fault.
  absl::Status Enter(SimCall call);

 private:
  struct Gate {
    int64_t count = 0;
    int64_t fault_count = 0;
    int64_t successes_left = 0;
    int64_t failures_left = 0;
    bool held = false;
    int waiting = 0;
  };

  Gate& GateOf(SimCall call) { return gates_[static_cast<size_t>(call)]; }

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Gate, 3> gates_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_CONTROL_H_
