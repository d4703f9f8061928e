// Chooses the parent of an update or a compaction, so that the child undoes no later change and
// brings back no change that was rolled back. update.h states the rules, and lineage.h defines the
// terms.

#ifndef LARDER_PS_STORE_GENERATIONS_PARENT_CHOICE_H_
#define LARDER_PS_STORE_GENERATIONS_PARENT_CHOICE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/update.h"

namespace larder::ps {

struct ParentChoice {
  Generation parent;
  // The generation that the changes were made from. It is the parent unless they are rebased.
  Generation base;
  // Changes can be rebased from a dropped generation, but it cannot be pinned.
  bool base_is_dropped = false;
  // The newest of the spec's `earlier_versions` that the parent descends from.
  std::optional<Generation> earlier_version;
};

// Fails as Update does for an unsuitable parent. The choice is valid only while `listing` is
// current, so a writer calls this under the namespace's lock.
absl::StatusOr<ParentChoice> ChooseParent(const Catalog& catalog, const NamespaceListing& listing,
                                          const UpdateSpec& spec);

// Implements the function of the same name in history.h.
absl::StatusOr<Generation> PinnedOrNewest(const Catalog& catalog, const NamespaceListing& listing);

// The owner, tables and notes of the child that `spec` would give `parent`.
GenerationSpec ChildSpecOf(const Generation& parent, const UpdateSpec& spec);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_PARENT_CHOICE_H_
