// Allocates the memory for a program's scratch buffers, according to its memory plan, and binds
// that memory to a frame.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_SCRATCH_BUFFERS_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_SCRATCH_BUFFERS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/arena.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/machine.h"
#include "flow/program/memory_plan.h"

namespace larder::program {

// The bytes of host memory that the slots need, given the frame's current sizes.
absl::StatusOr<int64_t> HostBytesOf(const std::vector<MemorySlot>& slots, const Machine& machine,
                                    const Frame& frame);

// Reuses its memory from run to run. The slots and the machine must outlive this object.
class ScratchBuffers {
 public:
  ScratchBuffers(const std::vector<MemorySlot>& slots, const Machine& machine)
      : slots_(&slots), host_(*machine.host->context), device_(*machine.device->context) {}

  // Gives the slots' buffers memory for the frame's current sizes. ResourceExhausted if the host
  // has no room for that memory plus `untouched` bytes, which the caller has allocated but not yet
  // written.
  absl::Status Bind(Frame& frame, size_t untouched = 0);

 private:
  absl::Status LayOut(const Frame& frame);

  struct Place {
    int buffer = 0;
    bool on_device = false;
    size_t offset = 0;
    size_t bytes = 0;
  };

  const std::vector<MemorySlot>* slots_;
  Arena host_;
  Arena device_;
  std::vector<Place> places_;
  // The sizes that `places_` and the arenas are laid out for, or empty.
  std::vector<int64_t> measured_sizes_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_SCRATCH_BUFFERS_H_
