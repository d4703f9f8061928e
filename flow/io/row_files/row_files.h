// Reads a table's rows and their keys from files that may be far larger than memory, or from arrays
// in memory, so that they can be imported into a store or applied as an update.
//
// RowFiles is a plain value that keeps no file open, and it is thread-safe. Bad contents are
// InvalidArgument, and a file that is truncated or changes is DataLoss. Messages name the file, and
// count its rows from 0.

#ifndef LARDER_FLOW_IO_ROW_FILES_ROW_FILES_H_
#define LARDER_FLOW_IO_ROW_FILES_ROW_FILES_H_

#include <cstdint>
#include <memory>
#include <optional>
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
  // The shards: .npy matrices of floats, raw float32, folders that hold HugeCTR's `emb_vector` and
  // `key`, or Parquet files and folders, which hold their own keys.
  std::vector<ArraySource> rows;
  // A file of keys for each shard. If there are no such files, and no shard is a folder, the table
  // is dense and the rows' ids count up from 0.
  std::vector<ArraySource> keys;
  // A matrix with the optimizer state of all shards' rows, in their order.
  std::optional<ArraySource> state;
  // The columns of Parquet files, if their names do not show them. An empty name for the keys makes
  // the table dense.
  std::optional<std::string> key_column;
  std::optional<std::string> vector_column;
  // If not 0, the width that the rows must have. Otherwise the width of raw rows follows from the
  // number of their keys.
  int64_t width = 0;
  bool allow_non_finite = false;
  // Whether the rows may have any type, and keep it, as a map from ids to ids must. Otherwise they
  // must be floats, and float64 becomes float32.
  bool keeps_type = false;
  // If 8 or 4, the shards are FBGEMM's fused rows of that many bits: .npy matrices of uint8.
  int fused_bits = 0;
  // If set, the rows are converted to this format, unless it would make them no smaller.
  std::optional<RowFormat> format;
  // Roughly how many bytes are read at a time.
  int64_t block_bytes = int64_t{4} << 20;
};

// The shards of one table.
class RowFiles {
 public:
  // Reads only the files' headers and lengths, and fails unless they all agree. Duplicate keys are
  // not detected here; call CheckDistinct(keys()) for that.
  static absl::StatusOr<RowFiles> Open(const RowFilesSpec& given);

  // The schema of the table that the files make. Unless the spec names a format, rows of floats are
  // float16 if every shard is, and otherwise float32.
  const ps::TableSchema& schema() const { return schema_; }
  const std::vector<KeyFile>& keys() const { return keys_; }

  // Returns InvalidArgument if the files could equally hold twice as many rows of half the width,
  // with 32-bit keys. Call this unless the rows go into an existing table, whose width removes the
  // ambiguity.
  absl::Status CheckWidthIsCertain() const;

  // Passes all rows to `visit` in order, as records of `table`. Their optimizer state is zero,
  // unless the spec has one. InvalidArgument for another width than the table's, an id that the
  // table cannot have, a value that is not finite, or a value that the table's type would change.
  // Rounding is allowed only from float64 to float32, into a quantised table, and into the format
  // that the spec names.
  absl::Status Scan(const ps::TableSchema& table, ps::RowStore::Visit visit) const;

  // Returns a store for ps::Import, which holds a copy of this object. The store supports only
  // Scan.
  std::shared_ptr<ps::RowStore> AsSource() const;

 private:
  RowFiles() = default;

  absl::Status ScanShard(size_t shard, int64_t rows_before, const ps::TableSchema& table,
                         ps::RowStore::Visit visit) const;

  ps::TableSchema schema_;
  std::optional<RowFormat> fused_;  // The format of fused rows.
  std::optional<RowFormat> named_;  // The spec's format.
  std::vector<ArrayFile> shards_;
  std::vector<KeyFile> keys_;
  std::optional<ArrayFile> state_;
  bool width_is_given_ = false;
  bool allow_non_finite_ = false;
  int64_t block_bytes_ = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_ROW_FILES_H_
