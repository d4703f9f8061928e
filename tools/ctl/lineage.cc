#include "tools/ctl/lineage.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder {
namespace {

// The published generations that have the same tables, oldest first.
absl::StatusOr<std::vector<ps::Generation>> PeersOf(const ps::Store& store,
                                                    const ps::Generation& generation) {
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> peers, store.List(generation.spec.space));
  std::erase_if(peers, [&](const ps::Generation& other) {
    return !other.published ||
           !std::ranges::is_permutation(other.spec.tables, generation.spec.tables, {},
                                        &ps::TableSchema::name, &ps::TableSchema::name);
  });
  return peers;
}

}  // namespace

absl::Status CheckIsOnlyChoice(const ps::Store& store, const ps::Generation& parent,
                               std::string_view wanted) {
  if (!wanted.empty() && parent.spec.fingerprint == wanted) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> peers, PeersOf(store, parent));
  for (const ps::Generation& other : peers) {
    if (other.spec.fingerprint == parent.spec.fingerprint) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        store.uri(), ": generations ", other.name(), " and ", parent.name(),
        " have these tables, for different weights; choose with --model or --generation"));
  }
  return absl::OkStatus();
}

absl::Status CheckIsLatestOfItsKind(const ps::Store& store, const ps::Generation& generation) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> peers, PeersOf(store, generation));
  for (const ps::Generation& other : peers) {
    if (other.number <= generation.number || other.spec.fingerprint != generation.spec.fingerprint)
      continue;
    return absl::FailedPreconditionError(
        absl::StrCat(store.uri(), ": a child of ", generation.name(), " would undo the later ",
                     other.name(), "; drop that first, or build on it"));
  }
  return absl::OkStatus();
}

}  // namespace larder
