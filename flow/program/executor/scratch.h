// The memory behind a frame's scratch buffers.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_SCRATCH_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_SCRATCH_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/arena.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/machine.h"
#include "flow/program/memory_plan.h"

namespace larder::program {

// Keeps its memory from run to run. The slots and the machine outlive it.
class Scratch {
 public:
  Scratch(const std::vector<Slot>& slots, const Machine& machine)
      : slots_(&slots), host_(*machine.host->context), device_(*machine.device->context) {}

  // What the slots take under the frame's present sizes.
  absl::StatusOr<size_t> Measure(const Frame& frame);

  // Gives the slots' buffers memory for the frame's present sizes. ResourceExhausted if the host
  // has no room for that and for `untouched` further bytes, which are allocated but not yet
  // written.
  absl::Status Bind(Frame& frame, size_t untouched = 0);

 private:
  struct Place {
    int buffer = 0;
    bool on_device = false;
    size_t offset = 0;
    size_t bytes = 0;
  };

  const std::vector<Slot>* slots_;
  Arena host_;
  Arena device_;
  std::vector<Place> places_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_SCRATCH_H_
