#include "tools/ctl/named_store.h"

#include <chrono>

#include "flow/model/settings/settings.h"
#include "tools/flags/store_flags.h"

namespace larder {

absl::StatusOr<std::unique_ptr<const LazyStore>> NamedStore() {
  if (StoreFromFlags().empty()) return absl::InvalidArgumentError("name a store with --store");
  const ps::StoreOptions options = {.timeout = std::chrono::milliseconds(StoreTimeoutFromFlags())};
  return std::make_unique<const LazyStore>(StoreFromFlags(), NamespaceFromFlags(), LinkedStores(),
                                           options);
}

}  // namespace larder
