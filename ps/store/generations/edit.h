// The rules by which a namespace is changed, whatever the kind of store.
//
// A generation is recorded as unfinished, filled, and then published by replacing its manifest.
// One that is dropped while later ones need its rows is only marked so, and is erased after the
// last of them. So whenever a writer dies, what it leaves is either unfinished or marked, and the
// next writer knows to erase it.

#ifndef LARDER_PS_STORE_GENERATIONS_EDIT_H_
#define LARDER_PS_STORE_GENERATIONS_EDIT_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ps/store/driver.h"
#include "ps/store/generation.h"
#include "ps/store/generations/catalog.h"

namespace larder::ps {

// Holds a namespace's lock, to write one generation or to drop one. Not thread-safe.
class Edit {
 public:
  // Aborted while the namespace has another writer.
  static absl::StatusOr<std::unique_ptr<Edit>> Lock(std::shared_ptr<Catalog> catalog,
                                                    std::string_view store_namespace);
  // NotFound, before a mistyped namespace is made, unless it has generation `number`, or for 0 any.
  static absl::StatusOr<std::unique_ptr<Edit>> LockExisting(std::shared_ptr<Catalog> catalog,
                                                            std::string_view store_namespace,
                                                            int64_t number);

  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  ~Edit();

  Catalog& catalog() const { return *catalog_; }
  // As it was when the lock was taken.
  const Listing& listing() const { return listing_; }

  absl::Status Drop(int64_t number);

  // Clears what dead writers left, and starts `generation` under a new number and stamp.
  absl::Status Begin(Generation generation);
  absl::Status Resume(int64_t number);

  // Begin, `fill` and, if that fails, Discard. `fill` ends with Publish.
  absl::StatusOr<Generation> Write(Generation generation, absl::FunctionRef<absl::Status()> fill);

  // The rest is for after Begin or Resume.
  const Generation& generation() const { return generation_; }
  // Its StoredTables().
  const std::shared_ptr<DraftTables>& tables() const { return tables_; }

  // How many rows each of those has.
  absl::StatusOr<std::vector<int64_t>> CountRows() const;

  // The generation with these counts. FailedPrecondition if a dense table lacks rows.
  absl::StatusOr<Generation> WithRowCounts(const std::vector<int64_t>& counts) const;

  // `whole` is generation() with its final counts. Both calls give up the lock.
  absl::Status Publish(Generation whole);
  absl::Status Discard();

  // Puts the URI and the generation's name before a failure's message.
  absl::Status Blame(const absl::Status& status) const {
    return catalog_->Blame(status, generation_);
  }

 private:
  Edit(std::shared_ptr<Catalog> catalog, std::unique_ptr<NamespaceWriter> writer, Listing listing)
      : catalog_(std::move(catalog)), writer_(std::move(writer)), listing_(std::move(listing)) {}

  absl::Status CheckOpen() const;
  absl::Status OpenDraft(bool fresh);
  // Whether a listed generation needs, or for all that is known may need, this one's rows.
  bool IsNeeded(int64_t number) const;
  // Erases the dropped generations that none needs.
  absl::Status EraseDropped();

  const std::shared_ptr<Catalog> catalog_;
  std::unique_ptr<NamespaceWriter> writer_;  // Null once the edit has ended.
  Listing listing_;
  Generation generation_;
  std::shared_ptr<DraftTables> tables_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_EDIT_H_
