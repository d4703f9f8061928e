#include "device/cpu/backend.h"

#include "base/status.h"
#include "device/cpu/compute/compute_kernels.h"
#include "device/cpu/row_backend.h"

namespace larder {
namespace {

absl::StatusOr<Device> Open(int ordinal, ThreadPool& pool) {
  LARDER_ASSIGN_OR_RETURN(Device device, CpuRowBackend().open(ordinal, pool));
  device.compute_kernels = MakeCpuComputeKernels(pool);
  device.features = "cpu";
  return device;
}

}  // namespace

Backend CpuBackend() { return {.kind = "cpu", .open = Open, .list = CpuRowBackend().list}; }

}  // namespace larder
