// The options of a simulated device: its memory size, its copy speed and the kernels that it
// supports. They are a plain value, which the backend copies.

#ifndef LARDER_DEVICE_SIM_OPTIONS_H_
#define LARDER_DEVICE_SIM_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "device/sim/control.h"

namespace larder {

struct SimOptions {
  // The most that a device's live allocations may add up to.
  size_t memory = size_t{4} << 30;

  // Each copy keeps its stream busy for the delay plus its size over the rate. A rate of zero is
  // unlimited.
  std::chrono::nanoseconds copy_delay{0};
  double copy_bytes_per_second = 0;

  // If false, the device has no compute kernels, and only holds and pools rows.
  bool compute_kernels = true;
  // The specs ("Softmax"), map operations ("Erf") and precisions ("bf16") that the device lacks, as
  // NameOf spells them.
  std::vector<std::string> unsupported;

  // If false, the device runs no code at all and only holds rows; see
  // RowKernels::computes_on_rows().
  bool computes_on_rows = true;
  // A power of two up to 4096. A swap fails on a row whose address is no multiple of it.
  size_t slot_alignment = 1;

  // If set, lets a test count, fail and pause the device's calls.
  std::shared_ptr<SimControl> control;
};

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_OPTIONS_H_
