// Updates and compactions, which make a new generation from a published one. An update changes some
// rows, at a cost in proportion to their number.
//
// An update stores only a layer of changed rows, over the rows of its parent. Once a generation has
// a few layers, the next update folds the smaller layers into its own, so chains stay short.
//
// The functions are thread-safe, and keep no reference to their arguments. Update and Compact are
// Aborted while the namespace has another writer.

#ifndef LARDER_PS_STORE_UPDATE_H_
#define LARDER_PS_STORE_UPDATE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/generation.h"
#include "ps/store/import.h"
#include "ps/store/row_store.h"
#include "ps/store/store.h"

namespace larder::ps {

struct TableChanges {
  using VisitIds = absl::FunctionRef<absl::Status(absl::Span<const int64_t>)>;

  std::string table;
  // Each function is called once, and passes the changes to its visitor in blocks of bounded size.
  // Either function may be null. An upsert is a whole record. Deleting an id that the table lacks
  // is not an error.
  std::function<absl::Status(RowStore::Visit)> upserts;
  std::function<absl::Status(VisitIds)> deletes;
  // An estimate of the upserts plus the deletes. A remote store uses it to spread the rows.
  int64_t expected_ids = 0;
};

struct UpdateSpec {
  std::string store_namespace = kDefaultNamespace;
  // The parent's number. 0 means the newest published generation that has all the tables named
  // below and belongs to `fingerprint`. If no generation belongs to `fingerprint`, unowned
  // generations are preferred, as long as no model that could read them has these tables in a
  // generation of its own.
  int64_t parent = 0;
  // The child's owner. If unset, the child has its parent's owner. The child inherits its parent's
  // notes unless its owner differs.
  std::optional<std::string> fingerprint;
  // These notes replace inherited notes that have the same key.
  std::map<std::string, std::string, std::less<>> notes;
  std::vector<TableChanges> tables;
  // If set, this is called before any change is read, with the generation that `parent` selects.
  // Its failure ends the update.
  std::function<absl::Status(const Generation& parent)> check_parent;
  // For changes that took long to compute from the parent's rows, as in training. If other updates
  // have been published since the parent, the changes go on top of the newest update, provided that
  // none of their rows has changed meanwhile. The child then takes its fingerprint and notes from
  // that newest update. The parent may have been dropped, as long as its rows still lie beneath
  // that update.
  bool rebase = false;
  // With `rebase`: the generations in which the same job has already published its changes. This
  // update includes all the changes of those generations, and may overwrite them.
  std::vector<int64_t> earlier_versions;
};

// Publishes a child of the parent. NotFound if there is no such parent; InvalidArgument if a table
// or an id occurs twice, or for a delete from a dense table; OutOfRange for an upsert outside a
// dense table. `progress` counts upserts and deletes. A failed update is cleaned up as a failed
// Import is.
//
// An update neither undoes the changes of others nor brings back changes that were rolled back. It
// is FailedPrecondition, with a message that says how to go on, if:
// - `parent` is 0, and the generation that it selects is newer than the pin, or the tables exist
//   for several models.
// - The child would replace later generations whose changes it lacks, and no pin has rolled those
//   generations back. With `rebase`, this is an error only if the child cannot go on top of them.
// - With `rebase`, the parent or an earlier version was rolled back, or the parent's rows are gone.
absl::StatusOr<Generation> Update(const Store& store, const UpdateSpec& spec,
                                  const ImportProgress& progress = nullptr);

// Fails if Update would refuse the parent now. It takes no lock and reads no change, so it lets a
// caller give up early, but Update may still fail later.
absl::Status CheckCanUpdate(const Store& store, const UpdateSpec& spec);

// The number of the generation that an update's changes were made from: its parent, unless they
// were rebased.
int64_t BaseOf(const Generation& update);

// Publishes a child with the same rows and no layers, which needs no other generation. `number` 0
// means the pinned generation, or else the newest. Nothing is published if the generation has no
// layers, or if its newest successor is already its compaction: the generation or that compaction
// is returned instead. FailedPrecondition, as for Update, if the child would undo later changes.
absl::StatusOr<Generation> Compact(const Store& store, std::string_view store_namespace,
                                   int64_t number, const ImportProgress& progress = nullptr);

// For each of `to`'s tables, the ids whose rows may differ in `from`, ascending. Either generation
// may be the later one, or they may lie on two branches. Nullopt means that any row may differ: the
// generations are unrelated, the generations between them were dropped, or the table's ids would
// take the total past `max_ids`.
absl::StatusOr<std::vector<std::optional<std::vector<int64_t>>>> ChangedIds(const Store& store,
                                                                            const Generation& from,
                                                                            const Generation& to,
                                                                            int64_t max_ids);

// Visits, in blocks, the ids that `update` itself upserted or deleted in the table at this
// position. Visits nothing if the generation is no update. Fails as Store::OpenTables does.
absl::Status ScanUpdatedIds(const Store& store, const Generation& update, size_t table,
                            TableChanges::VisitIds visit);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_UPDATE_H_
