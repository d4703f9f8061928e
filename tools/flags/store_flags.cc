#include "tools/flags/store_flags.h"

#include <utility>

#include "absl/flags/flag.h"
#include "base/status.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/valkey/backend.h"

ABSL_FLAG(std::string, store, "",
          "Where the tables' rows are: rocksdb:DIR, valkey://HOST:PORT or redis://HOST:PORT. "
          "Default: the config's, or else the model's own files.");
ABSL_FLAG(std::string, store_namespace, "",
          "The part of the store to use. Default: the config's, or else 'default'.");
ABSL_FLAG(int64_t, generation, 0,
          "A generation in that namespace, whichever model it is from. Default: the pinned or the "
          "newest one that suits the model.");
ABSL_FLAG(int, store_timeout_ms, static_cast<int>(larder::ps::StoreOptions().timeout.count()),
          "The longest that one read or write of a remote store may take.");

namespace larder {

std::vector<ps::StoreBackend> LinkedStores() { return {ps::RocksDbBackend(), ps::ValkeyBackend()}; }

ps::StoreOptions WithTimeoutFromFlags(ps::StoreOptions options) {
  options.timeout = std::chrono::milliseconds(absl::GetFlag(FLAGS_store_timeout_ms));
  return options;
}

absl::StatusOr<std::shared_ptr<const ps::Store>> OpenStoreFromFlags(ps::StoreOptions options) {
  const std::string uri = absl::GetFlag(FLAGS_store);
  if (uri.empty()) return nullptr;
  LARDER_RETURN_IF_ERROR(ps::ValidateNamespace(NamespaceFromFlags()));
  LARDER_ASSIGN_OR_RETURN(ps::Store store,
                          ps::Store::Open(uri, LinkedStores(), WithTimeoutFromFlags(options)));
  return std::make_shared<const ps::Store>(std::move(store));
}

std::string NamespaceFromFlags(const std::string& otherwise) {
  const std::string store_namespace = absl::GetFlag(FLAGS_store_namespace);
  return store_namespace.empty() ? otherwise : store_namespace;
}

int64_t GenerationFromFlags() { return absl::GetFlag(FLAGS_generation); }

}  // namespace larder
