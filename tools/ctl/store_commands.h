// The `larder-ctl store` commands that list, pin, unpin, drop and export the generations in
// --store.

#ifndef LARDER_TOOLS_CTL_STORE_COMMANDS_H_
#define LARDER_TOOLS_CTL_STORE_COMMANDS_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

// Lists all generations, or with --generation, that generation's tables.
absl::Status ListStore();

// Needs --generation.
absl::Status PinInStore();

absl::Status UnpinInStore();

// Needs --generation or --keep_newest.
absl::Status DropFromStore();

// Writes --generation, or else the pinned or the newest generation, to a new folder.
absl::Status ExportFromStore(const std::string& folder);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_STORE_COMMANDS_H_
