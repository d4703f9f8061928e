// The "sim" backend simulates an accelerator on the host. Tests use it to catch code that touches
// device memory from the host or fails to wait for queued work. Pass it to OpenDevice;
// device/device.h states ownership and thread safety.

#ifndef LARDER_DEVICE_SIM_BACKEND_H_
#define LARDER_DEVICE_SIM_BACKEND_H_

#include <utility>

#include "device/cpu/backend.h"
#include "device/device.h"
#include "device/sim/options.h"
#include "device/sim/simulator.h"

namespace larder {

// Every ordinal exists, and each open creates a separate device. Streams run on their own threads.
// Host code faults if it touches a device address. A stream fails with InvalidArgument on an
// address outside a live allocation, or on operands that break a kernel's rules.
inline Backend SimBackend(SimOptions options = {}) {
  return Simulate(CpuBackend(), std::move(options));
}

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_BACKEND_H_
