// Lets a test count, fail and pause the allocations, copies and launches of a simulated device. The
// test shares ownership of a SimControl with the devices, through SimOptions::control.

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

// Controls every device that was opened with it. A copy or launch is counted when its stream
// reaches it, and not at all if a failed stream skips it. Thread-safe.
class SimControl {
 public:
  // Lets the next `successes` calls pass, and fails the `failures` calls after them. Replaces the
  // previous plan for `call`, so passing 0 failures cancels that plan.
  void FailAfter(SimCall call, int64_t successes, int64_t failures = 1);

  // From Hold until Release, a stream or thread that reaches a call of this kind pauses before it.
  // Call Release before a paused stream is synchronised or destroyed.
  void Hold(SimCall call);
  void Release(SimCall call);

  // Blocks until a stream or thread has paused before a call of this kind.
  void AwaitHeld(SimCall call);

  // The calls that have begun, and how many of them were made to fail.
  int64_t count(SimCall call) const;
  int64_t fault_count(SimCall call) const;

  // The device calls this before each call. Waits while calls of this kind are held, and returns
  // any injected fault.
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
