// Changing some rows of a published generation, at a cost in proportion to their number.
//
// An update stores a layer: the rows that changed, over those of its parent. Once a generation has
// a few layers, the next update folds the smaller ones into its own, so chains stay short.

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
  // Each is called once, and shows its argument blocks of bounded size. Either may be null. An
  // upsert is a whole record. It is no error to delete an id that the table lacks.
  std::function<absl::Status(RowStore::Visit)> upserts;
  std::function<absl::Status(VisitIds)> deletes;
  // About how many ids the two have together. A remote store spreads them by it.
  int64_t expected_ids = 0;
};

struct UpdateSpec {
  std::string store_namespace = kDefaultNamespace;
  // If 0, the newest published generation that has all the tables named below, and belongs to the
  // `fingerprint` if any does. Otherwise rows without weights come first, as long as no model that
  // could read them has rows of its own.
  int64_t parent = 0;
  // If unset, the child has its parent's. It has its parent's notes unless it gets other weights.
  std::optional<std::string> fingerprint;
  // These replace any of the parent's with the same key.
  std::map<std::string, std::string, std::less<>> notes;
  std::vector<TableChanges> tables;
  // If set, it is shown `parent`, or the one that 0 stands for, before any change is read. Its
  // failure ends the update.
  std::function<absl::Status(const Generation& parent)> check_parent;
  // For changes that took long to make from the parent's rows, as training's do. If updates have
  // been published since, the changes go on top of the newest, provided that none of their rows has
  // changed meanwhile. The child then takes its fingerprint and notes from that newest one. The
  // parent may have been dropped, as long as its rows still lie beneath that one.
  bool rebase = false;
  // With `rebase`: the generations in which the same work has published its changes before. These
  // changes include all of theirs, and may overwrite them.
  std::vector<int64_t> earlier_versions;
};

// Publishes a child of the parent. NotFound if there is no such parent; InvalidArgument if a table
// or an id comes twice, or for a delete from a dense table; OutOfRange for an upsert outside one.
// `progress` counts upserts and deletes. A failure leaves things as Import's does.
//
// An update neither undoes the changes of others nor brings back changes that were rolled back. It
// is FailedPrecondition, with a message that says how to go on, if:
// - The parent is 0, and that is newer than the pin, or could mean the rows of several models.
// - The child would replace later generations that it lacks the changes of, and no pin has rolled
//   those back. With `rebase`, only if it cannot go on top of them.
// - With `rebase`, the parent or an earlier version was rolled back, or the parent's rows are gone.
absl::StatusOr<Generation> Update(const Store& store, const UpdateSpec& spec,
                                  const ImportProgress& progress = nullptr);

// Fails if Update would refuse the parent now. It takes no lock and reads no change, so it serves
// to give up early, and Update may still fail.
absl::Status CheckCanUpdate(const Store& store, const UpdateSpec& spec);

// The number of the generation that an update's changes were made from: its parent, unless they
// were rebased.
int64_t BaseOf(const Generation& update);

// Publishes a child with the same rows and no layers, which needs no other generation. `number` 0
// means the pinned generation, or else the newest. A generation that has no layers is returned as
// it is, and so is the compaction of one that has not been followed by anything else.
// FailedPrecondition, as for Update, if the child would undo later changes.
absl::StatusOr<Generation> Compact(const Store& store, std::string_view store_namespace,
                                   int64_t number, const ImportProgress& progress = nullptr);

// For each of `to`'s tables, the ids whose rows may differ in `from`, ascending. Either generation
// may be the later, or they may lie on two branches. nullopt means any id: the two are unrelated,
// what lay between them was dropped, or the table's ids would take the total past `max_ids`.
absl::StatusOr<std::vector<std::optional<std::vector<int64_t>>>> ChangedIds(const Store& store,
                                                                            const Generation& from,
                                                                            const Generation& to,
                                                                            int64_t max_ids);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_UPDATE_H_
