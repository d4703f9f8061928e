// Pooling bags on one device.

#ifndef LARDER_DEVICE_POOLER_H_
#define LARDER_DEVICE_POOLER_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/trace.h"
#include "device/arena.h"
#include "device/context.h"
#include "device/row_kernels.h"

namespace larder {

// The device is current in each call, and outlives this.
class Pooler {
 public:
  // `trace` may be null.
  Pooler(Context& context, RowKernels& kernels, Trace* trace)
      : is_host_(context.properties().is_host),
        kernels_(&kernels),
        trace_(trace),
        uploads_(context) {}

  // Brings the tasks' bag starts and weights from the host to the device, once in a run.
  absl::Status Upload(absl::Span<PoolTask> tasks, Stream& stream);

  // Thread-safe.
  absl::Status Pool(absl::Span<const PoolTask> tasks, Stream& stream) const;

 private:
  bool is_host_;
  RowKernels* kernels_;
  Trace* trace_;
  Arena uploads_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_POOLER_H_
