// What the caller of a run passes besides the inputs. A RunControl owns nothing, and need only
// outlive the run.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_RUN_CONTROL_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_RUN_CONTROL_H_

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "flow/program/executor/id_tap.h"
#include "flow/program/executor/memory_need.h"

namespace larder::program {

struct RunControl {
  static absl::Status Stopped() { return absl::CancelledError("the run was stopped"); }

  // Cancelled if the caller wants the run to end. Call it only on the caller's thread.
  absl::Status CheckNotStopped() const {
    const bool stops = should_stop != nullptr && *should_stop && (*should_stop)();
    return stops ? Stopped() : absl::OkStatus();
  }

  // Added to the row that an error message names.
  int64_t first_row = 0;
  const IdTap* tap = nullptr;
  const std::function<bool()>* should_stop = nullptr;
  // A run that needs more than this, or than the machine's budget could ever give, is refused.
  int64_t max_bytes = kAbsurdBytes;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_RUN_CONTROL_H_
