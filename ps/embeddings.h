// Where a user starts: a model's tables, which are flushed, checkpointed and restored together.

#ifndef LARDER_PS_EMBEDDINGS_H_
#define LARDER_PS_EMBEDDINGS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/embedding_table.h"
#include "ps/optimizer.h"
#include "ps/row_cache.h"
#include "ps/store/writable_tables.h"
#include "ps/table.h"
#include "ps/table_gradients.h"

namespace larder::ps {

// The cache outlives it. Destruction drops the changes since the last flush, or some of them.
// Thread-safe: a flush, checkpoint or restore falls between changes, never inside one. Each of
// these waits for the leases on any of the tables; see RowCache::Acquire.
class Embeddings {
 public:
  // Tables that are only read. InvalidArgument if a store is writable.
  static absl::StatusOr<std::unique_ptr<Embeddings>> OpenToRead(RowCache& cache,
                                                                std::vector<TableOptions> tables);

  // The tables of `store`, which nothing else may use meanwhile, with the step counts of its last
  // flush. `unknown_ids` is empty, for errors, or has a rule for each table.
  static absl::StatusOr<std::unique_ptr<Embeddings>> OpenToWrite(
      RowCache& cache, std::shared_ptr<WritableTables> store,
      absl::Span<const UnknownIds> unknown_ids = {});

  ~Embeddings();

  size_t size() const { return tables_.size(); }
  EmbeddingTable& table(size_t index) const { return *tables_[index]; }

  // One step of each table that `gradients` names, once or more often. An id's gradients are added
  // up in the order given, so the result has the same bits for any cache and any number of threads.
  // It happens wholly or, if the call fails, not at all. InvalidArgument for spans that do not fit
  // each other, a sum that is not finite, or an optimizer whose state does not fit a schema;
  // otherwise as EmbeddingTable::Assign and Lookup.
  absl::Status ApplyGradients(absl::Span<const TableGradients> gradients,
                              const Optimizer& optimizer);

  // Writes the changed rows back, and makes them and the step counts outlast the process.
  absl::Status Flush();

  // Flushes, and atomically replaces the checkpoint with all rows, optimizer state, step counts and
  // `blob`. Unimplemented if the store keeps no checkpoints.
  absl::Status Checkpoint(std::string_view blob = "");

  // Goes back to exactly the checkpoint, and returns its blob. NotFound or Unimplemented, with
  // nothing changed, if there is none. After another failure, repeat the call before any other.
  absl::StatusOr<std::string> Restore();

 private:
  explicit Embeddings(std::shared_ptr<WritableTables> store);

  absl::Status Add(RowCache& cache, std::vector<TableOptions> tables);
  absl::Status CheckKeepsCheckpoints() const;
  // Keeps everyone out of the tables, deals with their changes, and calls the store.
  enum class Changes : uint8_t { kKeep, kWriteBack, kDrop };
  absl::Status CallStore(Changes changes, absl::FunctionRef<absl::Status()> call);
  // The store's state is each table's step count in 8 bytes, little-endian, and then the blob.
  std::string EncodeState(std::string_view blob) const;
  absl::StatusOr<std::string> LoadState();

  const std::shared_ptr<WritableTables> store_;  // Null if the tables are only read.
  std::mutex store_mutex_;  // Stands in for the tables' lock if there are none.
  std::vector<std::unique_ptr<EmbeddingTable>> tables_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_EMBEDDINGS_H_
