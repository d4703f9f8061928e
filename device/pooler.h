// A Pooler pools bags of table rows on one device, as PoolTasks describe (see row_kernels.h). It
// copies the bags' offsets and per-id weights to the device, queues the pooling kernel, and records
// the pooling in a trace.

#ifndef LARDER_DEVICE_POOLER_H_
#define LARDER_DEVICE_POOLER_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/trace.h"
#include "device/arena.h"
#include "device/context.h"
#include "device/row_kernels.h"

namespace larder {

// The device must be current on the calling thread in each call, and must outlive the pooler.
class Pooler {
 public:
  // `trace` may be null.
  Pooler(Context& context, RowKernels& kernels, Trace* trace)
      : is_host_(context.properties().is_host),
        kernels_(&kernels),
        trace_(trace),
        uploads_(context) {}

  // Copies the tasks' bag starts and weights from the host to the device, and points the tasks at
  // the copies. Call it once for each run, because the next call reuses the memory.
  absl::Status Upload(absl::Span<PoolTask> tasks, Stream& stream);

  // Queues the tasks on `stream`. When tracing, also waits for them. Thread-safe.
  absl::Status Pool(absl::Span<const PoolTask> tasks, Stream& stream) const;

 private:
  bool is_host_;
  RowKernels* kernels_;
  Trace* trace_;
  Arena uploads_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_POOLER_H_
