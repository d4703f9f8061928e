// Checks that a rebased update overwrites no row that another writer has changed. A rebased update
// was computed from one generation, but is applied on top of a later generation (see
// UpdateSpec::rebase).

#ifndef LARDER_PS_STORE_GENERATIONS_CONFLICT_CHECK_H_
#define LARDER_PS_STORE_GENERATIONS_CONFLICT_CHECK_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/generations/parent_choice.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// For each of the update's ids, the parent's record must equal the record that the update's author
// last saw: the record that its earlier version wrote, or else the base's record. Comparing records
// needs no list of the other writers' ids, so the check holds only one block in memory, and works
// even if generations in between were dropped. Not thread-safe.
class ConflictCheck {
 public:
  // Both arguments outlive the result.
  static absl::StatusOr<ConflictCheck> Open(Catalog& catalog, const ParentChoice& choice);

  // FailedPrecondition, naming the id, if another writer has changed one of these rows of the
  // table. Only the ids of `rows` are used.
  absl::Status Check(size_t table, absl::Span<const RowRef> rows);

 private:
  ConflictCheck(const Catalog& catalog, const ParentChoice& choice)
      : catalog_(catalog), choice_(choice) {}

  absl::Status OpenEarlierVersion(Catalog& catalog, const Generation& version);
  absl::Status CheckBlock(size_t table, absl::Span<const RowRef> rows);
  absl::Status Conflict(size_t table, int64_t id) const;

  const Catalog& catalog_;
  const ParentChoice& choice_;
  // Each list is indexed by table. `earlier_ids_` has the ids that the earlier version changed, and
  // is null for a table that the earlier version did not change.
  Catalog::Tables parent_;
  Catalog::Tables base_;
  Catalog::Tables earlier_rows_;
  Catalog::Tables earlier_ids_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_CONFLICT_CHECK_H_
