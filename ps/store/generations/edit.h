// The write side of a store: the steps by which any backend's generations are created, published
// and dropped, in an order that is safe against crashes.
//
// A generation is first recorded as unfinished, then filled, and then published by replacing its
// manifest. If a generation is dropped while later generations need its rows, it is only marked as
// dropped, and is erased after the last of them. So a writer that dies leaves only unfinished or
// marked generations, which the next writer knows to erase.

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
  // Like Lock, but NotFound unless the namespace has generation `number`, or any generation if
  // `number` is 0. The check comes first, so that a mistyped namespace is not created.
  static absl::StatusOr<std::unique_ptr<Edit>> LockExisting(std::shared_ptr<Catalog> catalog,
                                                            std::string_view store_namespace,
                                                            int64_t number);

  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  ~Edit();

  Catalog& catalog() const { return *catalog_; }
  // The namespace as it was when the lock was taken.
  const NamespaceListing& listing() const { return listing_; }

  absl::Status Drop(int64_t number);

  // Clears what dead writers left, and starts `generation` under a new number and stamp.
  absl::Status Begin(Generation generation);
  absl::Status Resume(int64_t number);

  // Calls Begin and then `fill`, which must end by calling Publish. Calls Discard if `fill` fails.
  absl::StatusOr<Generation> Write(Generation generation, absl::FunctionRef<absl::Status()> fill);

  // The methods below may be called only after Begin or Resume.
  const Generation& generation() const { return generation_; }
  // The generation's StoredTables().
  const std::shared_ptr<DraftTables>& tables() const { return tables_; }

  // The number of rows in each of tables().
  absl::StatusOr<std::vector<int64_t>> CountRows() const;

  // The generation with these counts. FailedPrecondition if a dense table lacks rows.
  absl::StatusOr<Generation> WithRowCounts(const std::vector<int64_t>& counts) const;

  // `whole` is generation() with its final row counts. Publish and Discard both release the lock.
  absl::Status Publish(Generation whole);
  absl::Status Discard();

  // Puts the URI and the generation's name before a failure's message.
  absl::Status WithGenerationName(const absl::Status& status) const {
    return catalog_->WithGenerationName(status, generation_);
  }

 private:
  Edit(std::shared_ptr<Catalog> catalog, std::unique_ptr<NamespaceWriter> writer,
       NamespaceListing listing)
      : catalog_(std::move(catalog)), writer_(std::move(writer)), listing_(std::move(listing)) {}

  absl::Status CheckOpen() const;
  absl::Status OpenDraft(bool fresh);
  // Whether any generation that was not dropped needs this generation's rows. A later generation
  // that is damaged is assumed to need them.
  bool IsNeeded(int64_t number) const;
  // Erases the dropped generations whose rows are no longer needed.
  absl::Status EraseDropped();

  const std::shared_ptr<Catalog> catalog_;
  std::unique_ptr<NamespaceWriter> writer_;  // Null once the edit has ended.
  NamespaceListing listing_;
  Generation generation_;
  std::shared_ptr<DraftTables> tables_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_EDIT_H_
