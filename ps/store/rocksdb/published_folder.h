// Opens the folder of a published generation for reading, in either stored format.
//
// All such folders in the process together keep at most half of RLIMIT_NOFILE open. To make room,
// the folder that was read longest ago is closed, and it is opened again by its next read.

#ifndef LARDER_PS_STORE_ROCKSDB_PUBLISHED_FOLDER_H_
#define LARDER_PS_STORE_ROCKSDB_PUBLISHED_FOLDER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Opens the generation's StoredTables(), which are thread-safe. Reads are Unavailable while the
// folder is neither the generation's nor a copy of it.
absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFolderToRead(
    const std::string& folder, const Generation& generation, bool direct_io);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_PUBLISHED_FOLDER_H_
