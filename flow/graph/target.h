#ifndef LARDER_FLOW_GRAPH_TARGET_H_
#define LARDER_FLOW_GRAPH_TARGET_H_

#include <functional>
#include <string>

#include "device/kernel_spec.h"

namespace larder::graph {

// What the compiler knows of a device. `features` must decide the other two.
struct Target {
  std::string features;
  bool is_host = true;
  // Not asked if the device is the host.
  std::function<bool(const KernelSpec&)> supports;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TARGET_H_
