// The `larder-ctl store` commands that list, pin, unpin and drop the generations in --store.

#ifndef LARDER_TOOLS_CTL_STORE_COMMANDS_H_
#define LARDER_TOOLS_CTL_STORE_COMMANDS_H_

#include "absl/status/status.h"

namespace larder {

// Lists all generations, or with --generation, that generation's tables.
absl::Status ListStore();

// Needs --generation.
absl::Status PinInStore();

absl::Status UnpinInStore();

// Needs --generation or --keep_newest.
absl::Status DropFromStore();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_COMMANDS_H_
