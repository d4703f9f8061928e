// Lists the device backends that Larder's binaries link, from which --device chooses.

#ifndef LARDER_TOOLS_FLAGS_BACKENDS_H_
#define LARDER_TOOLS_FLAGS_BACKENDS_H_

#include <string>
#include <vector>

#include "device/device.h"

namespace larder {

// Returns every backend but the CPU's, which every runtime has. `cache_dir` is the compile cache's
// folder, or empty.
std::vector<Backend> LinkedBackends(const std::string& cache_dir = "");

}  // namespace larder

#endif  // LARDER_TOOLS_FLAGS_BACKENDS_H_
