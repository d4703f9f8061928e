// Embeddings is the entry point of this library. It holds a model's embedding tables, which are
// trained, flushed, checkpointed and restored together.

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

// Owns its tables, and shares ownership of their stores. The RowCache must outlive it. Destruction
// loses some or all of the changes since the last flush. Each method lists its own errors, and also
// passes on the errors of the store and the device.
//
// Thread-safe: a flush, checkpoint or restore happens between changes, never during one. Changes,
// flushes, checkpoints and restores wait for the leases on any of the tables; see
// RowCache::Acquire.
class Embeddings {
 public:
  // Opens read-only tables. InvalidArgument if a store is writable.
  static absl::StatusOr<std::unique_ptr<Embeddings>> OpenToRead(RowCache& cache,
                                                                std::vector<TableOptions> tables);

  // Opens the tables of `store`, with the step counts of its last flush. Nothing else may use the
  // store meanwhile. `unknown_ids` has a rule for each table, or is empty to make unknown ids
  // errors.
  static absl::StatusOr<std::unique_ptr<Embeddings>> OpenToWrite(
      RowCache& cache, std::shared_ptr<WritableTables> store,
      absl::Span<const UnknownIds> unknown_ids = {});

  ~Embeddings();

  size_t size() const { return tables_.size(); }
  EmbeddingTable& table(size_t index) const { return *tables_[index]; }

  // Takes one optimizer step in each table that `gradients` names, however often it names the
  // table. An id's gradients are summed in the order given, so the result has the same bits for any
  // cache and any number of threads. The step happens wholly or, if the call fails, not at all.
  // InvalidArgument for spans that do not fit each other, a sum that is not finite, or an optimizer
  // whose state does not fit a schema; otherwise fails as EmbeddingTable::Assign and Lookup do.
  // If set, `scale` is called once, before any row changes.
  absl::Status ApplyGradients(absl::Span<const TableGradients> gradients,
                              const Optimizer& optimizer, const GradientScale& scale = nullptr);

  // Removes these rows of a keyed table, with their optimizer state, from the cache and the store;
  // see WritableTables::Erase. InvalidArgument for another table. After any other failure, the rows
  // may have lost their latest changes, so repeat the call before you use them.
  absl::Status Erase(size_t table, absl::Span<const int64_t> ids);

  // Writes a keyed table's changed rows back and empties its caches, so that lookups see what has
  // changed beneath its store. InvalidArgument for another table.
  absl::Status Reload(size_t table);

  // Writes the changed rows back to the store, and makes the rows and the step counts durable.
  absl::Status Flush();

  // Flushes, and atomically replaces the checkpoint with all rows, optimizer state, step counts and
  // `blob`. Unimplemented if the store keeps no checkpoints.
  absl::Status Checkpoint(std::string_view blob = "");

  // Restores the checkpoint exactly, and returns its blob. NotFound or Unimplemented, with nothing
  // changed, if there is no checkpoint. After any other failure, repeat this call before making any
  // other call.
  absl::StatusOr<std::string> Restore();

 private:
  explicit Embeddings(std::shared_ptr<WritableTables> store);

  absl::Status Add(RowCache& cache, std::vector<TableOptions> tables);
  absl::Status CheckIsWritableAndKeyed(size_t index) const;
  absl::Status CheckKeepsCheckpoints() const;
  // CallStore locks the tables exclusively, treats their unsaved changes as `changes` says, and
  // then runs `call`.
  enum class Changes : uint8_t { kKeep, kWriteBack, kDrop };
  absl::Status CallStore(Changes changes, absl::FunctionRef<absl::Status()> call);
  // The store's state is each table's step count in 8 bytes, little-endian, and then the blob.
  std::string EncodeState(std::string_view blob) const;
  absl::StatusOr<std::string> LoadState();

  const std::shared_ptr<WritableTables> store_;  // Null if the tables are only read.
  std::mutex store_mutex_;  // Replaces the tables' lock if there are no tables.
  std::vector<std::unique_ptr<EmbeddingTable>> tables_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_EMBEDDINGS_H_
