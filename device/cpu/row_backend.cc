#include "device/cpu/row_backend.h"

#include "absl/status/status.h"
#include "device/cpu/context.h"
#include "device/cpu/row_kernels.h"

namespace larder {
namespace {

absl::StatusOr<Device> Open(int ordinal, ThreadPool& pool) {
  if (ordinal != 0) return absl::NotFoundError("the only CPU device is cpu:0");
  return Device{
      .context = MakeCpuContext(), .row_kernels = MakeCpuRowKernels(pool), .features = "cpu rows"};
}

}  // namespace

Backend CpuRowBackend() { return {.kind = "cpu", .open = Open}; }

}  // namespace larder
