// Store is the handle to a database of embedding tables, such as RocksDB or Valkey, which holds
// rows by namespace, generation and table. It lists, opens, writes, pins and drops generations.
//
//   LARDER_ASSIGN_OR_RETURN(Store store, Store::Open("rocksdb:/data/rows", {RocksDbBackend()}));
//   LARDER_ASSIGN_OR_RETURN(auto generations, store.Find("default", fingerprint));
//   LARDER_ASSIGN_OR_RETURN(auto tables, store.OpenTables(generations.front()));

#ifndef LARDER_PS_STORE_STORE_H_
#define LARDER_PS_STORE_STORE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/driver.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/store/writable_tables.h"

namespace larder::ps {

class Catalog;
class Edit;

// A generation that is being written. A draft holds the exclusive right to change its namespace. If
// the draft is destroyed before it is published, the generation stays unfinished, and can be
// resumed or dropped. Not thread-safe.
class Draft {
 public:
  Draft(Draft&&) noexcept;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  const Generation& generation() const;

  // The tables to write. Calls on them fail once the draft has ended.
  std::shared_ptr<WritableTables> tables() const;

  // Makes all tables visible to readers at once, and ends the draft. Records how many rows each
  // keyed table has. FailedPrecondition if a dense table lacks rows.
  absl::Status Publish();

  // Removes the generation, and ends the draft.
  absl::Status Discard();

 private:
  friend class Store;
  explicit Draft(std::unique_ptr<Edit> edit);

  std::unique_ptr<Edit> edit_;
};

// Any number of processes may read a store, even while a process writes. Error messages start with
// the URI. Begin, Resume and Drop are Aborted while the namespace has another writer. Thread-safe.
// Copies of a Store share its connections and open tables, and drafts and tables may outlive the
// Store.
class Store {
 public:
  // InvalidArgument, listing the prefixes, if no backend takes `uri`.
  static absl::StatusOr<Store> Open(std::string_view uri, absl::Span<const StoreBackend> backends,
                                    const StoreOptions& options = {});

  const std::string& uri() const;

  // All generations, finished or not, by namespace and then number.
  absl::StatusOr<std::vector<Generation>> List() const;

  // The generations of one namespace. Cheap enough to poll, since it reads only new manifests.
  absl::StatusOr<std::vector<Generation>> List(std::string_view store_namespace) const;

  // NotFound if there is no such generation.
  absl::StatusOr<Generation> Get(std::string_view store_namespace, int64_t number) const;

  // The published generations with this fingerprint: the pinned generation first, and then the
  // others from newest to oldest. NotFound if there is none. Fails if a newer generation is
  // damaged, since that generation may be the one that the caller needs.
  absl::StatusOr<std::vector<Generation>> Find(std::string_view store_namespace,
                                               std::string_view fingerprint) const;

  // Opens a read-only RowStore for each of the generation's tables, in order. FailedPrecondition
  // unless the generation is published. A read of rows that were lost or dropped fails, and never
  // reports them as absent. Layers and whole tables that are already open for another generation
  // are shared.
  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) const;

  // Starts a new generation, and leaves the existing generations as they are. Like every writer of
  // a new generation, it first drops what a killed import, update or compaction left unfinished.
  absl::StatusOr<Draft> Begin(GenerationSpec spec) const;

  // Reopens an unfinished draft, which has at least the writes that were last flushed.
  absl::StatusOr<Draft> Resume(std::string_view store_namespace, int64_t number) const;

  // Removes a generation from all listings at once. Rows that later generations need are erased
  // with the last of those generations. FailedPrecondition if the generation is pinned, or if a
  // rolled-back generation would become the newest again.
  absl::Status Drop(std::string_view store_namespace, int64_t number) const;

  // Pin makes a namespace's readers use this published generation in place of the newest, until
  // another generation is pinned or Unpin is called. Neither call waits for a writer. Pin is
  // FailedPrecondition if it would end the rollback of another model, or if later rows that belong
  // to other weights would escape the rollback. Unpin is FailedPrecondition if readers would move
  // to the rows of a dropped update. After Unavailable, the change may or may not have been made.
  absl::Status Pin(std::string_view store_namespace, int64_t number) const;
  absl::Status Unpin(std::string_view store_namespace) const;

 private:
  friend class Catalog;
  explicit Store(std::shared_ptr<Catalog> catalog) : catalog_(std::move(catalog)) {}

  std::shared_ptr<Catalog> catalog_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_STORE_H_
