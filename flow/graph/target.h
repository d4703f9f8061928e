// Describes to the compiler the devices that a program will run on.

#ifndef LARDER_FLOW_GRAPH_TARGET_H_
#define LARDER_FLOW_GRAPH_TARGET_H_

#include <functional>
#include <string>
#include <vector>

#include "device/kernel_spec.h"

namespace larder::graph {

// `features` identifies the device in the compile cache, so equal features must imply the same
// `is_host` and the same answers from `supports`.
struct Target {
  std::string features;
  // The features of each device that holds tables. If empty, there is a single device, with
  // `features`.
  std::vector<std::string> group;
  // Whether the program runs on the host.
  bool is_host = true;
  // Whether the device can run a kernel. Not called if the device is the host.
  std::function<bool(const KernelSpec&)> supports;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TARGET_H_
