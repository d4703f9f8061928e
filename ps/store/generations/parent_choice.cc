#include "ps/store/generations/parent_choice.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "ps/store/generations/lineage.h"

namespace larder::ps {
namespace {

using Generations = std::vector<const Generation*>;

// The published generations, newest first. Damaged generations are included, since any of them may
// be the intended parent. NotFound if there are none.
absl::StatusOr<Generations> CandidatesIn(const Catalog& catalog, const NamespaceListing& listing) {
  Generations candidates;
  for (const auto& entry : std::views::reverse(listing.generations)) {
    const Generation* const each = listing.Listed(entry.first);
    if (each != nullptr && (each->published || !each->damage.ok())) candidates.push_back(each);
  }
  if (!candidates.empty()) return candidates;
  return absl::NotFoundError(absl::StrCat(catalog.uri(), ": nothing is published in namespace '",
                                          listing.store_namespace, "'"));
}

absl::Status CheckHasTables(const Generation& generation, absl::Span<const TableChanges> tables) {
  for (const TableChanges& changes : tables) {
    if (generation.spec.PositionOf(changes.table).has_value()) continue;
    const auto name = [](std::string* out, const TableSchema& table) { *out += table.name; };
    return absl::NotFoundError(
        absl::StrCat("it has no table '", changes.table,
                     "'; its tables are: ", absl::StrJoin(generation.spec.tables, ", ", name)));
  }
  return absl::OkStatus();
}

class ParentChooser {
 public:
  ParentChooser(const Catalog& catalog, const NamespaceListing& listing, const UpdateSpec& spec)
      : catalog_(catalog), listing_(listing), lineage_(listing), spec_(spec) {}

  absl::StatusOr<ParentChoice> Choose() const {
    LARDER_ASSIGN_OR_RETURN(const Generation base, Base());
    if (spec_.check_parent) LARDER_RETURN_IF_ERROR(spec_.check_parent(base));
    const bool is_dropped = listing_.Listed(base.number) == nullptr;
    if (spec_.rebase && lineage_.IsRolledBack(base)) {
      return Refuse("the changes were made from ", base.name(),
                    ", which was rolled back; make them again",
                    is_dropped ? "" : ", or pin it to go on from it");
    }
    // Only the job's last version is checked, because pinning the base is how a user gives up all
    // later generations and publishes the job's changes again.
    const Generation* last = nullptr;
    for (const Generation* each : lineage_.published()) {
      if (IsEarlierVersion(*each)) last = each;
    }
    if (!base.pinned && last != nullptr && lineage_.IsRolledBack(*last)) {
      return Refuse("the changes include those of ", last->name(),
                    ", which was rolled back; make them again, or pin it to go on from it");
    }
    const Generations missed = ChangesMissedBy(base);
    if (missed.empty() && !is_dropped) return ParentChoice{.parent = base, .base = base};
    // A dropped base cannot be a parent, so the changes need a listed generation that has its rows.
    const Generation* const top =
        missed.empty() ? lineage_.NewestRivalOf(base.spec) : missed.back();
    if (!spec_.rebase || top == nullptr || !CanRebase(base, missed, *top)) {
      if (is_dropped) {
        return Refuse("the changes were made from ", base.name(),
                      ", which was dropped; make them again");
      }
      return Refuse("a child of ", base.name(), " would undo the later ", NamesOf(missed),
                    "; build on ", missed.back()->name(),
                    ", or give up those changes first by pinning ", base.name(),
                    base.pinned ? " again" : "", " or dropping them");
    }
    ParentChoice choice = {.base = base, .base_is_dropped = is_dropped};
    LARDER_ASSIGN_OR_RETURN(choice.parent, Get(top->number));
    for (const Generation* each : lineage_.published()) {
      if (IsEarlierVersion(*each) && lineage_.DescendsFrom(choice.parent, *each))
        choice.earlier_version = *each;
    }
    return choice;
  }

 private:
  template <typename... Words>
  absl::Status Refuse(const Words&... words) const {
    return absl::FailedPreconditionError(absl::StrCat(catalog_.uri(), ": ", words...));
  }

  // Fails unless the generation can take the update.
  absl::StatusOr<Generation> Get(int64_t number) const {
    LARDER_ASSIGN_OR_RETURN(Generation generation, catalog_.Get(listing_, number));
    LARDER_RETURN_IF_ERROR(catalog_.CheckReadable(generation));
    LARDER_RETURN_IF_ERROR(
        catalog_.WithGenerationName(CheckHasTables(generation, spec_.tables), generation));
    return generation;
  }

  absl::StatusOr<Generation> Base() const {
    if (spec_.parent == 0) return DefaultParent();
    if (!spec_.rebase || listing_.Listed(spec_.parent) != nullptr) return Get(spec_.parent);
    const auto kept = listing_.generations.find(spec_.parent);
    if (kept != listing_.generations.end() && kept->second->published) return *kept->second;
    return Refuse("the changes were made from ", listing_.store_namespace, "/", spec_.parent,
                  ", which was dropped and whose rows are gone; make them again");
  }

  // Whether the generation belongs to the weights that the spec names.
  bool HasNamedOwner(const Generation& generation) const {
    if (!spec_.fingerprint || !generation.published) return false;
    const GenerationSpec child = ChildSpecOf(generation, spec_);
    const std::string_view digest = generation.spec.Note(kOtherOwnerNote + child.fingerprint);
    return HaveSameOwner(generation.spec, child) ||
           (!digest.empty() && digest == child.Note(kWeightsDigestNote));
  }

  // Whether the generation is unowned and has the tables, and no model that may have read it has
  // these tables in a generation of its own. Such a model would miss the update.
  bool IsShared(const Generation& generation) const {
    const auto has_tables = [&](const Generation& each) {
      return CheckHasTables(each, spec_.tables).ok();
    };
    return generation.published && generation.spec.fingerprint.empty() && has_tables(generation) &&
           std::ranges::none_of(lineage_.published(), [&](const Generation* each) {
             return OwnerMayShareRows(each->spec) && has_tables(*each);
           });
  }

  absl::StatusOr<Generation> DefaultParent() const {
    LARDER_ASSIGN_OR_RETURN(Generations candidates, CandidatesIn(catalog_, listing_));
    // Removes the published candidates that fail `is_meant`, unless no candidate passes it.
    const auto narrow_to = [&](const auto& is_meant) {
      if (std::ranges::none_of(candidates, is_meant)) return false;
      std::erase_if(candidates, [&](auto* each) { return each->published && !is_meant(each); });
      return true;
    };
    const bool knows_owner =
        narrow_to([&](const Generation* each) { return HasNamedOwner(*each); }) ||
        narrow_to([&](const Generation* each) { return IsShared(*each); });
    const auto found = std::ranges::find_if(candidates, [&](const Generation* each) {
      return !each->damage.ok() || CheckHasTables(*each, spec_.tables).ok();
    });
    // If no candidate has the tables, Get fails for the newest, and its error lists the tables
    // there.
    LARDER_ASSIGN_OR_RETURN(Generation parent,
                            Get((found != candidates.end() ? *found : candidates[0])->number));
    if (!knows_owner) LARDER_RETURN_IF_ERROR(CheckTablesHaveOneOwner(parent));
    if (const Generation* const pin = lineage_.PinBefore(parent)) {
      return Refuse(
          pin->name(), " is pinned, so name the update's parent: --generation=", parent.number,
          " keeps the changes that the pin holds back, and --generation=", pin->number,
          " leaves them out", lineage_.IsRolledBack(parent) ? "" : " once that is pinned again");
    }
    return parent;
  }

  absl::Status CheckTablesHaveOneOwner(const Generation& parent) const {
    Generations heads;
    for (const Generation* each : std::views::reverse(lineage_.published())) {
      const auto has_its_owner = [&](auto* head) { return HaveSameOwner(head->spec, each->spec); };
      if (HaveSameTableNames(each->spec, parent.spec) && std::ranges::none_of(heads, has_its_owner))
        heads.push_back(each);
    }
    if (heads.size() < 2) return absl::OkStatus();
    const auto name = [](std::string* out, const Generation* head) {
      absl::StrAppend(out, head->name(), head->spec.fingerprint.empty() ? " (no weights)" : "");
    };
    return Refuse("these tables are there for different weights, whose newest are ",
                  absl::StrJoin(heads, ", ", name),
                  spec_.fingerprint ? "; none belongs to --model, so choose with --generation"
                                    : "; choose with --model or --generation");
  }

  bool IsEarlierVersion(const Generation& generation) const {
    return spec_.rebase && std::ranges::count(spec_.earlier_versions, generation.number) > 0;
  }

  // The later generations whose changes readers would lose to a child of `base`, oldest first.
  Generations ChangesMissedBy(const Generation& base) const {
    const GenerationSpec child = ChildSpecOf(base, spec_);
    std::vector<const GenerationSpec*> replaced = {&child};
    // Rebased changes may go to new weights, whose readers come from these generations.
    if (spec_.rebase) replaced.push_back(&base.spec);
    Generations missed;
    for (const Generation* each : lineage_.published()) {
      if (each->number <= base.number) continue;
      if (IsEarlierVersion(*each)) {
        replaced.push_back(&each->spec);
        continue;
      }
      // A compaction changes nothing, but stands for its parent once that is dropped.
      if (each->kind() == Generation::Kind::kCompaction && listing_.Listed(each->parent) != nullptr)
        continue;
      const auto is_rival = [&](auto* spec) { return AreRivals(*spec, each->spec); };
      if (std::ranges::any_of(replaced, is_rival) && !lineage_.IsRolledBack(*each))
        missed.push_back(each);
    }
    return missed;
  }

  // Whether `newest` descends from `base` and from all the missed generations, and is not hidden
  // from readers by a pin.
  bool CanRebase(const Generation& base, const Generations& missed,
                 const Generation& newest) const {
    const auto is_ancestor = [&](const Generation* each) {
      return lineage_.DescendsFrom(newest, *each);
    };
    return lineage_.PinBefore(newest) == nullptr && is_ancestor(&base) &&
           std::ranges::all_of(missed, is_ancestor);
  }

  const Catalog& catalog_;
  const NamespaceListing& listing_;
  const Lineage lineage_;
  const UpdateSpec& spec_;
};

}  // namespace

absl::StatusOr<ParentChoice> ChooseParent(const Catalog& catalog, const NamespaceListing& listing,
                                          const UpdateSpec& spec) {
  return ParentChooser(catalog, listing, spec).Choose();
}

absl::StatusOr<Generation> PinnedOrNewest(const Catalog& catalog, const NamespaceListing& listing) {
  if (listing.index.pinned != 0) return catalog.Get(listing, listing.index.pinned);
  LARDER_ASSIGN_OR_RETURN(const Generations candidates, CandidatesIn(catalog, listing));
  return *candidates.front();
}

GenerationSpec ChildSpecOf(const Generation& parent, const UpdateSpec& spec) {
  GenerationSpec child = parent.spec;
  std::erase_if(child.notes, [](const auto& note) { return note.first.starts_with("store."); });
  if (spec.fingerprint) {
    if (!HaveSameOwner(child, {.fingerprint = *spec.fingerprint, .notes = spec.notes}))
      child.notes.clear();
    child.fingerprint = *spec.fingerprint;
  }
  for (const auto& [key, value] : spec.notes) child.notes[key] = value;
  return child;
}

}  // namespace larder::ps
