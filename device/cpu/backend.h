// The "cpu" device.

#ifndef LARDER_DEVICE_CPU_BACKEND_H_
#define LARDER_DEVICE_CPU_BACKEND_H_

#include "device/device.h"

namespace larder {

// The host, with every kernel. Its only ordinal is 0.
Backend CpuBackend();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_BACKEND_H_
