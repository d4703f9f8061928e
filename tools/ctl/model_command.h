// The `larder-ctl model` command, which shows a model's inputs, outputs, tables, placement and
// program.

#ifndef LARDER_TOOLS_CTL_MODEL_COMMAND_H_
#define LARDER_TOOLS_CTL_MODEL_COMMAND_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

// Loads the model as larder-run would with the same flags, and prints what Larder made of it.
absl::Status ShowModel(const std::string& path);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_MODEL_COMMAND_H_
