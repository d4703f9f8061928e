#include "tools/ctl/named_store.h"

#include "base/status.h"
#include "ps/store/history.h"
#include "tools/flags/store_flags.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const ps::Store>> NamedStore(bool create) {
  LARDER_ASSIGN_OR_RETURN(auto store, OpenStoreFromFlags({.create = create}));
  if (store == nullptr) return absl::InvalidArgumentError("name a store with --store");
  return store;
}

absl::StatusOr<std::vector<ps::Generation>> PublishedGenerations(const ps::Store& store) {
  LARDER_ASSIGN_OR_RETURN(std::vector<ps::Generation> all, store.List(NamespaceFromFlags()));
  std::erase_if(all, [](const ps::Generation& each) { return !each.published; });
  return all;
}

absl::StatusOr<ps::Generation> NamedOrCurrent(const ps::Store& store) {
  const std::string store_namespace = NamespaceFromFlags();
  if (GenerationFromFlags() != 0) return store.Get(store_namespace, GenerationFromFlags());
  return ps::PinnedOrNewest(store, store_namespace);
}

}  // namespace larder
