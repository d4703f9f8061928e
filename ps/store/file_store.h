// A RowStore for a read-only dense table whose rows are contiguous in a file, such as a model's own
// weights file. The store shares ownership of the file, and is thread-safe.

#ifndef LARDER_PS_STORE_FILE_STORE_H_
#define LARDER_PS_STORE_FILE_STORE_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "ps/store/row_store.h"

namespace larder::ps {

struct FileStoreOptions {
  // Whether reads bypass the page cache.
  bool direct_io = false;
  // If false, or if the system forbids io_uring, rows are read one by one with pread.
  bool use_io_uring = true;
};

// The rows start at `offset`, at any alignment. DataLoss if the file is too short for them;
// FailedPrecondition if its file system has no direct I/O. Once the file has been modified in
// place, every read fails with DataLoss.
absl::StatusOr<std::shared_ptr<RowStore>> OpenFileStore(TableSchema schema,
                                                        std::shared_ptr<const File> file,
                                                        int64_t offset,
                                                        const FileStoreOptions& options = {});

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FILE_STORE_H_
