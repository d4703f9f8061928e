#include "device/cpu/row_backend.h"

#include <unistd.h>

#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/system.h"
#include "device/cpu/context.h"
#include "device/cpu/rows/row_kernels.h"

namespace larder {
namespace {

absl::StatusOr<Device> Open(int ordinal, ThreadPool& pool) {
  if (ordinal != 0) return absl::NotFoundError("the only CPU device is cpu:0");
  return Device{
      .context = MakeCpuContext(), .row_kernels = MakeCpuRowKernels(pool), .features = "cpu rows"};
}

absl::StatusOr<std::vector<DeviceInfo>> List() {
  return std::vector<DeviceInfo>{
      {.description = absl::StrCat("this host, usable cores: ", UsableCores()),
       .memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))}};
}

}  // namespace

Backend CpuRowBackend() { return {.kind = "cpu", .open = Open, .list = List}; }

}  // namespace larder
