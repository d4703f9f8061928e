// Pooling bags on one device.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_POOLER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_POOLER_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/trace.h"
#include "device/device.h"
#include "flow/program/executor/arena.h"

namespace larder::program {

// The device is current in each call, and outlives this.
class Pooler {
 public:
  Pooler(const Device& device, Trace* trace)
      : device_(&device), trace_(trace), uploads_(*device.context) {}

  // Brings the tasks' bag starts and weights from the host to the device, once in a run.
  absl::Status Upload(absl::Span<PoolTask> tasks, Stream& stream);

  // Thread-safe.
  absl::Status Pool(absl::Span<const PoolTask> tasks, Stream& stream) const;

 private:
  const Device* device_;
  Trace* trace_;
  Arena uploads_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_POOLER_H_
