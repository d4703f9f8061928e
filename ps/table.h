// Table is the handle to one embedding table in a RowCache. This file also defines a table's
// options and statistics.

#ifndef LARDER_PS_TABLE_H_
#define LARDER_PS_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// What a lookup returns for an unknown id, which is an id that the store has no row for.
struct UnknownIds {
  enum class Action : uint8_t { kError, kZeros, kInitialize, kRow };

  Action action = Action::kError;
  // kInitialize gives values uniform in [-scale, scale) that depend only on the seed and the id.
  uint64_t seed = 0;
  float scale = 0.05F;
  // kRow gives the row with this id, which the store must hold. That row also receives the unknown
  // ids' gradients.
  int64_t substitute_id = 0;
};

struct TableOptions {
  std::shared_ptr<RowStore> store;
  // Keeps the table resident, and leaves it out of the budget and of the total that percentages
  // refer to. With or without this option, only a dense table whose unknown ids are errors can be
  // resident.
  bool always_resident = false;
  UnknownIds unknown_ids;
};

// Counts since the table was added. A row that a batch lacks is one miss, even if a prefetch has
// fetched it, and however often the batch repeats its id. Every lookup in a resident table is a
// device hit.
struct TableStats {
  int64_t lookups = 0;  // Ids, with repeats and without padding.
  int64_t device_hits = 0;
  int64_t host_hits = 0;
  int64_t store_reads = 0;  // Rows fetched.
  int64_t evictions = 0;    // From the device.
  int64_t writebacks = 0;   // Rows written to the store.
  int64_t unknown_ids = 0;  // Lookups of ids that the store lacks, cache hits included.
  int64_t substitutes = 0;  // The `unknown_ids` in batches that were not refused.
  int64_t cache_bytes = 0;  // The table's current use of device and host memory.
  int64_t store_calls = 0;  // Reads and writes, each of many rows.
  int64_t store_errors = 0;
  int64_t store_nanoseconds = 0;
};

// The ids of a table's cached rows, in no order, with which a later cache can be warmed up.
struct HotRows {
  std::vector<int64_t> ids;
  std::vector<uint8_t> uses;  // For each id, how often it was used of late, from 0 to 15.
};

// The records of a resident table, end to end in the device's memory.
struct WholeRows {
  const void* data = nullptr;
  uint64_t revision = 0;  // Positive, and higher after each replacement of the table's store.
};

// Created by RowCache::AddTables and owned by the caller. The cache must outlive the table.
// Destroying the table frees its memory and drops changes that were not written back. Thread-safe.
class Table {
 public:
  enum class Start : uint8_t { kFromZeros, kFromCurrent };
  using Edit = absl::FunctionRef<void(std::byte* records)>;

  virtual ~Table() = default;

  // As it was added: a keyed table's `rows` does not follow RowCache::ReplaceStores.
  virtual const TableSchema& schema() const = 0;
  // A cached table may become resident when other tables leave.
  virtual bool resident() const = 0;
  virtual TableStats stats() const = 0;
  // Empty for a resident table. Does not hold up batches.
  virtual HotRows hot_rows() const = 0;
  // Whether a prefetch can make batches faster: the table is cached, and either its device is not
  // the host, or its store has lately had to wait for a disk or a network. Otherwise the fetching
  // would only take a core from the running batch.
  virtual bool gains_from_prefetch() const = 0;

  // Changes the records of strictly ascending ids. `edit` receives the records contiguously in host
  // memory. The change happens wholly or, if the call fails, not at all. See RowCache::Acquire
  // about leases. FailedPrecondition if the store is read-only; OutOfRange for an id outside a
  // dense table.
  virtual absl::Status Modify(absl::Span<const int64_t> ids, Start start, Edit edit) = 0;

  // Writes the changed records to the store. A failed call can be repeated.
  virtual absl::Status WriteBack() = 0;

 private:
  friend class TableState;
  Table() = default;
};

}  // namespace larder::ps

#endif  // LARDER_PS_TABLE_H_
