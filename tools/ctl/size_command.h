// The `size` command of larder-ctl, which predicts the row cache's hit rate for each size.

#ifndef LARDER_TOOLS_CTL_SIZE_COMMAND_H_
#define LARDER_TOOLS_CTL_SIZE_COMMAND_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

// Reads --input for the model at `path`, and prints the report.
absl::Status SizeCache(const std::string& path);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_SIZE_COMMAND_H_
