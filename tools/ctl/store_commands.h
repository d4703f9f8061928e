// larder-ctl store. Each command works on the store that --store names.

#ifndef LARDER_TOOLS_CTL_STORE_COMMANDS_H_
#define LARDER_TOOLS_CTL_STORE_COMMANDS_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

absl::Status ImportToStore(const std::string& model_path);

// Writes --generation, or else the namespace's newest, to a new folder of .npy files.
absl::Status ExportFromStore(const std::string& folder);

absl::Status ListStore();

// Needs --generation.
absl::Status DropFromStore();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_COMMANDS_H_
