// The "cpu" backend, which runs models on the host's processor. Pass it to OpenDevice;
// device/device.h states ownership and thread safety.

#ifndef LARDER_DEVICE_CPU_BACKEND_H_
#define LARDER_DEVICE_CPU_BACKEND_H_

#include "device/device.h"

namespace larder {

// The device has all row kernels and compute kernels. Opening any ordinal but 0 fails with
// NotFound.
Backend CpuBackend();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_BACKEND_H_
