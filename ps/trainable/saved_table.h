// Encodes and decodes the bytes of TrainableTables::Save, which are, with little-endian numbers:
//
//   records    each an id in 8 bytes, a row and its optimizer state; none if a checkpoint is named
//   manifest   one table's schema, and notes for all else (ps/store/generations/manifest.h)
//   the manifest's size, in 8 bytes
//
// The note "saved_table" is the version of this format, 1. The manifest has its own checksum, and a
// note has that of the records. All functions are thread-safe.

#ifndef LARDER_PS_TRAINABLE_SAVED_TABLE_H_
#define LARDER_PS_TRAINABLE_SAVED_TABLE_H_

#include <cstddef>
#include <string>
#include <string_view>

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

// DataLoss for bytes that were not encoded here; FailedPrecondition for a newer format.
absl::StatusOr<SavedTable> DecodeSavedTable(std::string_view bytes);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_SAVED_TABLE_H_
