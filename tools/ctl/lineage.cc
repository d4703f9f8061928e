#include "tools/ctl/lineage.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "tools/cli/command.h"

namespace larder {
namespace {

bool HaveSameTables(const ps::Generation& a, const ps::Generation& b) {
  return std::ranges::is_permutation(a.spec.tables, b.spec.tables, {}, &ps::TableSchema::name,
                                     &ps::TableSchema::name);
}

// The published generations that have the same tables, newest first.
absl::StatusOr<std::vector<ps::Generation>> PeersOf(const ps::Store& store,
                                                    const ps::Generation& generation) {
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> peers,
                          store.List(generation.spec.store_namespace));
  std::erase_if(peers, [&](const ps::Generation& other) {
    return !other.published || !HaveSameTables(other, generation);
  });
  std::ranges::reverse(peers);
  return peers;
}

}  // namespace

bool InOneLine(const ps::Generation& a, const ps::Generation& b) {
  return a.spec.fingerprint == b.spec.fingerprint && HaveSameTables(a, b);
}

void WarnOfLostChanges(const ps::Generation& generation,
                       const std::vector<ps::Generation>& published) {
  if (generation.parent == 0) return;
  const ps::Generation* lost = nullptr;
  for (const ps::Generation& other : published) {
    if (other.kind() == ps::Generation::Kind::kCompaction && other.parent == generation.parent)
      continue;
    if (other.number > generation.parent && other.number < generation.number &&
        InOneLine(other, generation))
      lost = &other;
  }
  if (lost == nullptr) return;
  PrintDiagnostic(absl::StrCat("warning: ", generation.name(), " does not build on the later ",
                               lost->name(), ", whose readers will lose its changes"));
}

void WarnIfPassedOver(const ps::Generation& generation,
                      const std::vector<ps::Generation>& published) {
  if (!generation.spec.fingerprint.empty()) return;
  const ps::Generation* owned = nullptr;
  for (const ps::Generation& other : published) {
    if (!other.spec.fingerprint.empty() && HaveSameTables(other, generation)) owned = &other;
  }
  if (owned == nullptr) return;
  PrintDiagnostic(absl::StrCat("warning: ", generation.name(),
                               " belongs to no weights, so the model that ", owned->name(),
                               " belongs to will not take it; --model ties rows to a model"));
}

absl::Status CheckIsOnlyChoice(const ps::Store& store, const ps::Generation& parent,
                               std::string_view wanted) {
  if (!wanted.empty() && parent.spec.fingerprint == wanted) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> peers, PeersOf(store, parent));
  std::set<std::string> owners;
  std::vector<std::string> heads;
  for (const ps::Generation& other : peers) {
    if (!owners.insert(other.spec.fingerprint).second) continue;
    heads.push_back(other.name() + (other.spec.fingerprint.empty() ? " (no weights)" : ""));
  }
  if (heads.size() < 2) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(store.uri(), ": these tables are there for different weights, whose newest are ",
                   absl::StrJoin(heads, ", "),
                   wanted.empty() ? "; choose with --model or --generation"
                                  : "; none belongs to --model, so choose with --generation"));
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
