// A smaller "sim" backend, for tests that use embedding tables but run no model.
// device/sim/backend.h describes the simulated device and its errors.

#ifndef LARDER_DEVICE_SIM_ROW_BACKEND_H_
#define LARDER_DEVICE_SIM_ROW_BACKEND_H_

#include <utility>

#include "device/cpu/row_backend.h"
#include "device/device.h"
#include "device/sim/options.h"
#include "device/sim/simulator.h"

namespace larder {

// Like SimBackend(), but it has no compute kernels and does not link oneDNN.
inline Backend SimRowBackend(SimOptions options = {}) {
  return Simulate(CpuRowBackend(), std::move(options));
}

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_ROW_BACKEND_H_
