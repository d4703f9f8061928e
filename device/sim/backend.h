// The "sim" device: an accelerator simulated on the host, which keeps code honest about device
// pointers and the order of work.

#ifndef LARDER_DEVICE_SIM_BACKEND_H_
#define LARDER_DEVICE_SIM_BACKEND_H_

#include <utility>

#include "device/cpu/backend.h"
#include "device/device.h"
#include "device/sim/options.h"
#include "device/sim/simulator.h"

namespace larder {

// Every ordinal exists, and each open gives a device of its own. Streams run on their own threads.
// The host faults on device addresses, and a stream fails with InvalidArgument on an address
// outside a live allocation or on operands that break a kernel's rules.
inline Backend SimBackend(SimOptions options = {}) {
  return Simulate(CpuBackend(), std::move(options));
}

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_BACKEND_H_
