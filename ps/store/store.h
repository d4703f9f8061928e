// A place that keeps rows by namespace, generation and table.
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

// A generation that is being written, and with it the sole right to change its namespace. If it
// ends unpublished, the generation stays unfinished, to be resumed or dropped. Not thread-safe.
class Draft {
 public:
  Draft(Draft&&) noexcept;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  const Generation& generation() const;

  // Calls on them fail once the draft has ended.
  std::shared_ptr<WritableTables> tables() const;

  // Shows all tables to readers at once, and ends the draft. Records how many rows each keyed table
  // has. FailedPrecondition if a dense table lacks rows.
  absl::Status Publish();

  // Removes the generation, and ends the draft.
  absl::Status Discard();

 private:
  friend class Store;
  explicit Draft(std::unique_ptr<Edit> edit);

  std::unique_ptr<Edit> edit_;
};

// Any number of processes may read, also while one writes. Messages start with the URI. Begin,
// Resume and Drop are Aborted while the namespace has another writer. Thread-safe; drafts and
// tables may outlive it. Copies share what is open.
class Store {
 public:
  // InvalidArgument, listing the prefixes, if no backend takes `uri`.
  static absl::StatusOr<Store> Open(std::string_view uri, absl::Span<const StoreBackend> backends,
                                    const StoreOptions& options = {});

  const std::string& uri() const;

  // All generations, finished or not, by namespace and then number.
  absl::StatusOr<std::vector<Generation>> List() const;

  // Those of one namespace. Cheap enough to poll: it reads only the records that are new.
  absl::StatusOr<std::vector<Generation>> List(std::string_view store_namespace) const;

  // NotFound if there is no such generation.
  absl::StatusOr<Generation> Get(std::string_view store_namespace, int64_t number) const;

  // The published generations with this fingerprint: the pinned one, and then the newest first.
  // NotFound if there is none. Fails if a newer generation is damaged, since it may be the one that
  // is meant.
  absl::StatusOr<std::vector<Generation>> Find(std::string_view store_namespace,
                                               std::string_view fingerprint) const;

  // Read-only stores, in the order of the generation's tables. FailedPrecondition unless it is
  // published. A read of rows that were lost or dropped fails: it never finds them absent.
  // Layers and whole tables that are still open for another generation are shared with it.
  absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) const;

  // Starts a generation beside the others. Like every new generation, it first drops what a killed
  // import, update or compaction left unfinished.
  absl::StatusOr<Draft> Begin(GenerationSpec spec) const;

  // Goes on with a draft that was left unfinished, which has at least what was last flushed.
  absl::StatusOr<Draft> Resume(std::string_view store_namespace, int64_t number) const;

  // Removes a generation from the lists at once. Rows that later generations need go with the last
  // of those. FailedPrecondition if it is pinned, or if one that was rolled back would be the
  // newest again.
  absl::Status Drop(std::string_view store_namespace, int64_t number) const;

  // Marks the published generation that a namespace's readers should take in place of the newest,
  // until another is pinned or Unpin is called. Neither waits for a writer. Pin is
  // FailedPrecondition if it would end the rollback of another model, or if later rows of other
  // weights would escape it, and Unpin if readers would move to the rows of a dropped update. After
  // Unavailable, the change may have been made.
  absl::Status Pin(std::string_view store_namespace, int64_t number) const;
  absl::Status Unpin(std::string_view store_namespace) const;

 private:
  friend class Catalog;
  explicit Store(std::shared_ptr<Catalog> catalog) : catalog_(std::move(catalog)) {}

  std::shared_ptr<Catalog> catalog_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_STORE_H_
