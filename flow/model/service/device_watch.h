// Tells a device that has failed for good from a single failed call. After a fault in a kernel or a
// copy, CUDA and ACL refuse all further work on that device until the process closes the device.

#ifndef LARDER_FLOW_MODEL_SERVICE_DEVICE_WATCH_H_
#define LARDER_FLOW_MODEL_SERVICE_DEVICE_WATCH_H_

#include <memory>
#include <mutex>
#include <set>

#include "absl/status/status.h"
#include "device/context.h"
#include "device/device.h"

namespace larder {

// Knows the open devices of the backends that it watches. Must be owned by a shared pointer.
// Thread-safe.
class DeviceWatch : public std::enable_shared_from_this<DeviceWatch> {
 public:
  // Returns a backend that opens the same devices, which are watched for as long as they are open.
  // That backend and its devices keep this object alive.
  Backend Watch(Backend backend);

  // Copies a few bytes to each open device, and returns the error, with the device's name, of a
  // device that fails twice. A lack of memory does not count as a failure.
  absl::Status Check();

 private:
  class WatchedContext;

  // Held during a check, so that no device closes meanwhile.
  std::mutex mutex_;
  std::set<Context*> contexts_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SERVICE_DEVICE_WATCH_H_
