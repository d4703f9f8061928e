// EmbeddingTable looks up, pools, assigns and trains the rows of one table. The caller passes ids,
// rows and gradients in host memory, whichever device holds the table.

#ifndef LARDER_PS_EMBEDDING_TABLE_H_
#define LARDER_PS_EMBEDDING_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_kernels.h"
#include "ps/optimizer.h"
#include "ps/row_cache.h"
#include "ps/table.h"

namespace larder::ps {

// Bags of ids, each of which is pooled into one row. An empty bag gives zeros.
struct Bags {
  // InvalidArgument unless the starts and the weights fit the ids.
  absl::Status Validate() const;

  absl::Span<const int64_t> ids;
  // The offset in `ids` at which each bag starts, beginning with 0. A bag ends where the next
  // starts.
  absl::Span<const int64_t> starts;
  Pooling pooling = Pooling::kSum;
  // Empty, or a weight for each id. Only sum pooling takes weights.
  absl::Span<const float> weights;
  // An id that is left out of its bag and of a mean's count.
  std::optional<int64_t> padding_id;
};

// An Embeddings owns each EmbeddingTable. Rows are passed as contiguous float32 values, whatever
// type the table stores. Errors name the table: InvalidArgument for a span of the wrong size;
// NotFound, with the id, for an unknown id that has no substitute; otherwise the store's or the
// device's error. A call that fails changes nothing and can be repeated. Thread-safe: a reader sees
// each change wholly or not at all.
class EmbeddingTable {
 public:
  ~EmbeddingTable();

  const TableSchema& schema() const { return table_->schema(); }
  TableStats stats() const { return table_->stats(); }
  // How many optimizer steps have been applied to the table.
  int64_t steps() const;
  // For rows that were trained elsewhere. Not during a step.
  void set_steps(int64_t steps);

  // Writes a row to `rows` for each id.
  absl::Status Lookup(absl::Span<const int64_t> ids, absl::Span<float> rows) const;

  // Writes a pooled row to `rows` for each bag.
  absl::Status Pool(const Bags& bags, absl::Span<float> rows) const;

  // Fetches these rows in the background, and keeps them until they are used if there is room.
  void Prefetch(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id = {}) const;

  // Sets rows and clears their optimizer state. For a repeated id, the last row counts.
  // FailedPrecondition if the store is read-only; OutOfRange outside a dense table.
  absl::Status Assign(absl::Span<const int64_t> ids, absl::Span<const float> rows);

  // Takes one optimizer step, with a gradient row for each id. See Embeddings::ApplyGradients.
  absl::Status ApplyGradients(absl::Span<const int64_t> ids, absl::Span<const float> gradients,
                              const Optimizer& optimizer);

  // Whether the table is writable, and resident in host memory.
  bool can_scan_in_place() const;
  // As RowStore::Scan, with the current records and without reading the store. Changes wait until
  // it ends, and `visit` must make none. FailedPrecondition unless can_scan_in_place().
  absl::Status ScanInPlace(RowStore::Visit visit) const;

  // For RowCache::Acquire, which leaves the rows on the device.
  Table& table() const { return *table_; }

 private:
  friend class Embeddings;
  EmbeddingTable(RowCache& cache, std::unique_ptr<Table> table);

  absl::Status Blame(const absl::Status& status) const;
  absl::Status CheckRowCount(size_t floats, size_t rows) const;
  absl::Status CheckCanStep(const Optimizer& optimizer) const;

  RowCache& cache_;
  const std::unique_ptr<Table> table_;
  const std::unique_ptr<class HostPooler> pooler_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_EMBEDDING_TABLE_H_
