// Opens a device, such as the CPU or a GPU, by the name that a user gives it: "cpu" or "cuda:1".
//
// The caller owns the Device that it opens. The device's context and kernels are thread-safe;
// context.h gives the rules for streams and buffers.

#ifndef LARDER_DEVICE_DEVICE_H_
#define LARDER_DEVICE_DEVICE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/context.h"
#include "device/row_kernels.h"

namespace larder {

// An open device: a context and its kernels. The kernels are destroyed before the context.
struct Device {
  std::unique_ptr<Context> context;
  std::unique_ptr<RowKernels> row_kernels;
  // Null if the device only holds and pools rows.
  std::unique_ptr<ComputeKernels> compute_kernels;
  // Names the device's kind, and anything else that decides which kernels it supports. Devices with
  // equal features can run each other's programs.
  std::string features;
};

// Describes a device that need not be open.
struct DeviceInfo {
  int ordinal = 0;
  std::string description;
  size_t memory = 0;  // Total memory, in bytes.
};

// A kind of device. A binary lists the backends that it links; there is no global registry.
struct Backend {
  // The first part of a device's name, such as "cpu" or "sim".
  std::string kind;
  // Opens a device. `pool` runs any work on the host, and must outlive the device. NotFound if
  // there is no such ordinal.
  std::function<absl::StatusOr<Device>(int ordinal, ThreadPool& pool)> open;
  // Lists the devices that `open` would find. If there is none, returns an error that says why.
  std::function<absl::StatusOr<std::vector<DeviceInfo>>()> list;
};

// Opens "kind" or "kind:ordinal". InvalidArgument, listing the known kinds, if `name` has neither
// form. Otherwise fails as the backend's `open` does.
absl::StatusOr<Device> OpenDevice(std::string_view name, absl::Span<const Backend> backends,
                                  ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_DEVICE_H_
