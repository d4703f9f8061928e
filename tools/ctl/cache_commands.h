// larder-ctl cache. Each command works on the folder that --cache_dir names.

#ifndef LARDER_TOOLS_CTL_CACHE_COMMANDS_H_
#define LARDER_TOOLS_CTL_CACHE_COMMANDS_H_

#include "absl/status/status.h"

namespace larder {

absl::Status ListCache();

// DataLoss, after printing each, if there are damaged entries.
absl::Status VerifyCache();

absl::Status PruneCache();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_CACHE_COMMANDS_H_
