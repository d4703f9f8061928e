#include "ps/store/history.h"

#include <algorithm>
#include <ranges>

#include "base/status.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/generations/lineage.h"
#include "ps/store/generations/parent_choice.h"

namespace larder::ps {

absl::StatusOr<Generation> PinnedOrNewest(const Store& store, std::string_view store_namespace) {
  Catalog& catalog = *Catalog::Of(store);
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog.Read(store_namespace));
  return PinnedOrNewest(catalog, listing);
}

absl::StatusOr<std::vector<Generation>> DescendantsOf(const Store& store,
                                                      const Generation& generation) {
  Catalog& catalog = *Catalog::Of(store);
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing,
                          catalog.Read(generation.spec.store_namespace));
  const Lineage lineage(listing);
  std::vector<Generation> descendants;
  for (const Generation* each : lineage.published()) {
    if (each->number <= generation.number || !lineage.DescendsFrom(*each, generation)) continue;
    LARDER_ASSIGN_OR_RETURN(descendants.emplace_back(), catalog.Get(listing, each->number));
  }
  return descendants;
}

absl::StatusOr<bool> IsRolledBack(const Store& store, const Generation& generation) {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing,
                          Catalog::Of(store)->Read(generation.spec.store_namespace));
  return Lineage(listing).IsRolledBack(generation);
}

absl::StatusOr<std::vector<Generation>> DroppedButKept(const Store& store,
                                                       std::string_view store_namespace) {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing,
                          Catalog::Of(store)->Read(store_namespace));
  std::vector<Generation> kept;
  for (const auto& [number, generation] : listing.generations) {
    if (generation->published && listing.Listed(number) == nullptr) kept.push_back(*generation);
  }
  return kept;
}

absl::StatusOr<std::vector<Generation>> SupersededGenerations(const Store& store,
                                                              std::string_view store_namespace,
                                                              int64_t keep) {
  if (keep < 1) return absl::InvalidArgumentError("at least 1 generation must be kept");
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing,
                          Catalog::Of(store)->Read(store_namespace));
  const Lineage lineage(listing);
  std::vector<const Generation*> counted;
  std::vector<Generation> superseded;
  for (const Generation* each : std::views::reverse(lineage.published())) {
    if (lineage.PinBefore(*each) != nullptr) continue;
    const auto supersedes = [&](const Generation* later) {
      return HaveSameOwner(later->spec, each->spec) && HaveSameTableNames(later->spec, each->spec);
    };
    if (each->number != listing.index.pinned &&
        std::ranges::count_if(counted, supersedes) >= keep) {
      superseded.push_back(*each);
    } else if (!lineage.IsRolledBack(*each)) {
      counted.push_back(each);
    }
  }
  std::ranges::reverse(superseded);
  return superseded;
}

}  // namespace larder::ps
