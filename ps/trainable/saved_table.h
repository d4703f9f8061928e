// Encodes and decodes the bytes of TrainableTables::Save, which are, with little-endian numbers:
//
//   records    each an id in 8 bytes, a row and its optimizer state; none if a checkpoint is named
//   manifest   one table's schema, and notes for all else (ps/store/generations/manifest.h)
//   the manifest's size, in 8 bytes
//
// The note "saved_table" is the version of this format. The manifest has its own checksum, and a
// note has that of the records. All functions are thread-safe.
//
// Format 2 adds row-wise Adagrad and shards, and is written only for those. A sharded table is the
// bytes of all its shards, end to end and in order. Their records are by slot, and their notes give
// the shard and the size of its records, so that the bytes can be taken apart from the end.

#ifndef LARDER_PS_TRAINABLE_SAVED_TABLE_H_
#define LARDER_PS_TRAINABLE_SAVED_TABLE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"
#include "ps/trainable/description.h"

namespace larder::ps {

// Where a table's written records are: in the table with this index in a checkpoint.
struct CheckpointRef {
  std::string folder;
  std::string name;
  size_t table = 0;
};

struct SavedTable {
  // Passes `records` to `visit` in blocks. It must not change them.
  absl::Status Scan(RowStore::Visit visit) const;

  TableDescription description;
  CheckpointRef checkpoint;  // Without a name if the records are in the bytes.
  std::string_view records;  // Points into the bytes.
};

std::string EncodeSavedTable(const TableDescription& table, const CheckpointRef& checkpoint);
absl::StatusOr<std::string> EncodeSavedTable(const TableDescription& table, RowStore& written);

// Returns all of the table's shards, in order. DataLoss for bytes that were not encoded here, or
// whose shards are not those of one table; FailedPrecondition for a newer format.
absl::StatusOr<std::vector<SavedTable>> DecodeSavedTable(std::string_view bytes);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_SAVED_TABLE_H_
