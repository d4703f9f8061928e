// Describes to the compiler the devices that a program will run on.

#ifndef LARDER_FLOW_GRAPH_TARGET_H_
#define LARDER_FLOW_GRAPH_TARGET_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "device/kernel_spec.h"

namespace larder::graph {

// `features` identifies the device in the compile cache, so equal features must imply the same
// `is_host`, `precision` and answers from `supports`.
struct Target {
  bool Runs(const KernelSpec& spec) const { return is_host || supports(spec); }

  std::string features;
  // The features of each device that holds tables. If empty, there is a single device, with
  // `features`.
  std::vector<std::string> group;
  // Whether the program runs on the host.
  bool is_host = true;
  // Whether the device can run a kernel. Not called if the device is the host.
  std::function<bool(const KernelSpec&)> supports;
  // The device's kernels can read a resident table in place if its rows' size in bytes is a
  // multiple of this. Zero if they never can.
  int64_t table_row_alignment = 1;
  // For the dense layers that can bear it.
  Precision precision = Precision::kFloat32;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TARGET_H_
