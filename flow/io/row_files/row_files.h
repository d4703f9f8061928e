// A table's rows, and their keys, in files that may be far larger than memory.

#ifndef LARDER_FLOW_IO_ROW_FILES_ROW_FILES_H_
#define LARDER_FLOW_IO_ROW_FILES_ROW_FILES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/io/row_files/array_file.h"
#include "flow/io/row_files/key_file.h"
#include "ps/store/row_store.h"

namespace larder {

struct RowFilesSpec {
  std::string table;
  // The shards: .npy matrices of floats, raw float32, or folders that hold HugeCTR's `emb_vector`
  // and `key`.
  std::vector<std::string> rows;
  // One for each shard. If there are none, and no shard is a folder, the rows' ids count up from 0.
  std::vector<std::string> keys;
  // If not 0, what the width must be. Otherwise that of raw rows follows from their keys' number.
  int64_t width = 0;
  bool allow_non_finite = false;
  // About how much is read at a time.
  int64_t block_bytes = int64_t{4} << 20;
};

// Messages name the file, and count its rows from 0. Thread-safe.
class RowFiles {
 public:
  // Reads only headers and lengths, and fails unless they all agree. CheckDistinct(keys()) finds
  // repeated keys.
  static absl::StatusOr<RowFiles> Open(const RowFilesSpec& spec);

  // The table that the files make. It is float16 if all of them are, and otherwise float32.
  const ps::TableSchema& schema() const { return schema_; }
  const std::vector<KeyFile>& keys() const { return keys_; }

  // InvalidArgument if the files could as well hold twice the rows, half as wide, with keys of 32
  // bits. Call it unless the rows go into an existing table, whose width settles that.
  absl::Status CheckWidthIsCertain() const;

  // Shows `visit` all rows in order, as records of `table`, with any optimizer state zero.
  // InvalidArgument for another width, an id that the table cannot have, a value that is not
  // finite, or one that the table's type would change; only float64 may be rounded, to float32.
  absl::Status Scan(const ps::TableSchema& table, ps::RowStore::Visit visit) const;

  // For ps::Import. It can only be scanned.
  std::shared_ptr<ps::RowStore> AsSource() const;

 private:
  RowFiles() = default;

  absl::Status ScanShard(size_t shard, int64_t first_id, const ps::TableSchema& table,
                         ps::RowStore::Visit visit) const;

  ps::TableSchema schema_;
  std::vector<ArrayFile> shards_;
  std::vector<KeyFile> keys_;
  bool width_is_given_ = false;
  bool allow_non_finite_ = false;
  int64_t block_bytes_ = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_ROW_FILES_H_
