// The `larder-ctl cache` commands, which list, verify and prune the compile cache in the folder
// that --cache_dir names.

#ifndef LARDER_TOOLS_CTL_CACHE_COMMANDS_H_
#define LARDER_TOOLS_CTL_CACHE_COMMANDS_H_

#include "absl/status/status.h"

namespace larder {

absl::Status ListCache();

// Prints each damaged entry, and returns DataLoss if there is any.
absl::Status VerifyCache();

absl::Status PruneCache();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_CACHE_COMMANDS_H_
