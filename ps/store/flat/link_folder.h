// Takes a snapshot of a folder whose files are never overwritten, as those of FlatTables are not.
// Thread-safe for different targets.

#ifndef LARDER_PS_STORE_FLAT_LINK_FOLDER_H_
#define LARDER_PS_STORE_FLAT_LINK_FOLDER_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace larder::ps {

// Ends the name of a folder that is being built or removed.
inline constexpr std::string_view kTemporarySuffix = ".tmp";

// Makes the folder `to` out of hard links to the files in `from`, or out of copies on a file system
// without links. The folder appears whole or not at all, and durably.
absl::Status LinkFolder(const std::string& from, const std::string& to);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_LINK_FOLDER_H_
