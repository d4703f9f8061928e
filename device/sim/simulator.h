// Builds the "sim" backend on top of a CPU backend. Most callers want SimBackend() from
// device/sim/backend.h, which also describes the simulated device and its errors.

#ifndef LARDER_DEVICE_SIM_SIMULATOR_H_
#define LARDER_DEVICE_SIM_SIMULATOR_H_

#include "device/device.h"
#include "device/sim/options.h"

namespace larder {

// A backend of kind "sim" whose devices, of any ordinal, do their arithmetic with `host`'s kernels.
Backend Simulate(Backend host, SimOptions options);

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_SIMULATOR_H_
