// RowStore is the interface through which the row cache reads and writes one table's rows, whether
// they are in memory, in a file or in a database. TableSchema describes the table. Callers own the
// buffers that they pass, and a store keeps no pointer to them.

#ifndef LARDER_PS_STORE_ROW_STORE_H_
#define LARDER_PS_STORE_ROW_STORE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_format.h"

namespace larder::ps {

struct TableSchema {
  // Bytes of a row, of a record (the row and then its optimizer state), and of all records.
  size_t row_size() const { return type.RowSize(width); }
  size_t record_size() const { return row_size() + state_width * sizeof(float); }
  int64_t byte_size() const { return rows * static_cast<int64_t>(record_size()); }

  // InvalidArgument for a format that is not valid, a negative size, a record over 1 GiB or a table
  // over 2^56 bytes.
  absl::Status Validate() const;

  // Whether the table could have this id.
  bool Admits(int64_t id) const { return keyed || (id >= 0 && id < rows); }

  // Whether the schemas are equal, apart from their names and the row counts of keyed tables.
  bool HasLayoutOf(const TableSchema& other) const {
    return keyed == other.keyed && (keyed || rows == other.rows) && width == other.width &&
           type == other.type && state_width == other.state_width;
  }

  // For messages: "'items' (1000 x 16 float32)".
  std::string ToString() const;

  std::string name;
  // A dense table's ids are [0, rows). A keyed table may have any ids, and `rows` is their number,
  // or their expected number while the table is writable.
  int64_t rows = 0;
  int64_t width = 0;
  RowFormat type;
  bool keyed = false;
  // Floats of optimizer state for each row.
  int64_t state_width = 0;

  friend bool operator==(const TableSchema&, const TableSchema&) = default;
};

// A record in host memory, at any alignment.
struct RowRef {
  int64_t id = 0;
  std::byte* data = nullptr;
  bool found = false;
};

// One table's records by id. Thread-safe, but a record must not be written while another call reads
// or writes it.
class RowStore {
 public:
  using Visit = absl::FunctionRef<absl::Status(absl::Span<const RowRef>)>;

  explicit RowStore(TableSchema schema) : schema_(std::move(schema)) {}
  virtual ~RowStore() = default;

  const TableSchema& schema() const { return schema_; }

  // Sets each row's `found`, and fills the rows that are found. Ids may repeat, and ascending ids
  // are fastest. After a failure the rows may hold anything, and the call may be repeated.
  virtual absl::Status Read(absl::Span<RowRef> rows) = 0;

  // Whether a read mostly waits for a disk or a network, so that concurrent reads finish sooner
  // even with no core to spare.
  virtual bool reads_wait() const { return true; }

  // Passes every record to `visit` once, in blocks of bounded size, and stops if `visit` fails. A
  // dense table's ids ascend. A store of keyed tables must override this method.
  virtual absl::Status Scan(Visit visit);

  virtual bool writable() const { return false; }

  // Replaces or adds records with distinct ids. After a failure each record is either old or new.
  // FailedPrecondition unless writable(); OutOfRange for an id outside a dense table.
  virtual absl::Status Write(absl::Span<const RowRef> rows);

  // DataLoss if the underlying data, such as a file, was changed from outside the store. Cheap
  // enough to call for every batch.
  virtual absl::Status CheckUnchanged() const { return absl::OkStatus(); }

  // Identifies the object that CheckUnchanged() inspects, so that stores which share the object are
  // checked only once. Null if there is nothing to check.
  virtual const void* origin() const { return nullptr; }

  // All records, end to end, if they lie in host memory for as long as the store lives.
  virtual const std::byte* memory() const { return nullptr; }

 protected:
  // OutOfRange unless the schema admits every id.
  absl::Status CheckIds(absl::Span<const RowRef> rows) const;
  // How many records make a block for Scan.
  size_t rows_per_block() const;

 private:
  TableSchema schema_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROW_STORE_H_
