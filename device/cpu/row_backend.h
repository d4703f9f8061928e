// A smaller "cpu" backend, for binaries that use embedding tables but run no model. Pass it to
// OpenDevice; device/device.h states ownership, thread safety and errors.

#ifndef LARDER_DEVICE_CPU_ROW_BACKEND_H_
#define LARDER_DEVICE_CPU_ROW_BACKEND_H_

#include "device/device.h"

namespace larder {

// Like CpuBackend(), but it has no compute kernels and does not link oneDNN.
Backend CpuRowBackend();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_ROW_BACKEND_H_
