// Reads the ids of a table's rows from a file, a block at a time, for imports, updates and deletes.
//
// A KeyFile is a plain value that keeps no file open, and it is thread-safe. Bad contents are
// InvalidArgument, and a file that is truncated or changes is DataLoss. Messages start with the
// path, and count rows from 0.

#ifndef LARDER_FLOW_IO_ROW_FILES_KEY_FILE_H_
#define LARDER_FLOW_IO_ROW_FILES_KEY_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/row_files/array_file.h"
#include "flow/io/row_files/repeat_finder.h"

namespace larder {

// The file is a .npy vector or single column of numbers, or raw int64 (raw uint32 if its name ends
// in .uint32). A uint64 key keeps its bits. A float key must be whole, and small enough that it
// cannot have been rounded.
class KeyFile {
 public:
  // If `source` is a folder, opens the file `key` in that folder.
  static absl::StatusOr<KeyFile> Open(const ArraySource& source);

  const std::string& path() const { return array_.path; }
  int64_t size() const { return array_.rows(); }

  // Returns InvalidArgument if the keys are raw and would be equally valid as 32-bit keys. Call
  // this unless something else confirms the number of keys.
  absl::Status CheckTypeIsCertain() const;

  // Passes the keys to `visit` in order, `block` keys at a time. Stops at the first error from
  // `visit`.
  absl::Status Scan(VisitKeys visit, int64_t block = 1 << 17) const;

  // Formats a key as the user knows it, which is unsigned if the file holds uint64.
  std::string FormatKey(int64_t key) const;

 private:
  KeyFile(ArrayFile array, bool may_be_32_bits)
      : array_(std::move(array)), may_be_32_bits_(may_be_32_bits) {}

  ArrayFile array_;
  bool may_be_32_bits_;
};

// A Parquet file or folder gives the `column` of each of its parts, as for RowFilesSpec.
absl::StatusOr<std::vector<KeyFile>> OpenKeyFiles(
    absl::Span<const ArraySource> sources, const std::optional<std::string>& column = std::nullopt);

// Returns InvalidArgument if a key occurs twice in `files`. The message names the key and its first
// two positions.
absl::Status CheckDistinct(absl::Span<const KeyFile> files, const RepeatSearch& search = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_KEY_FILE_H_
