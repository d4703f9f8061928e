#include "tools/flags/store_flags.h"

#include "absl/flags/flag.h"
#include "flow/model/settings/settings.h"

ABSL_FLAG(std::string, store, "",
          "Where the tables' rows are: rocksdb:DIR, valkey://HOST:PORT or "
          "valkey+sentinel://HOST:PORT/NAME. valkeys in place of valkey asks for TLS, and redis "
          "and rediss work too. "
          "Default: the config's, or else the model's own files.");
ABSL_FLAG(std::string, store_namespace, "",
          "The part of the store to use. Default: the config's, or else 'default'.");
ABSL_FLAG(int64_t, generation, 0,
          "A generation in that namespace, whichever model it is from. Default: the pinned or the "
          "newest one that suits the model.");
ABSL_FLAG(int, store_timeout_ms, larder::Settings().store_timeout_ms,
          "The longest that one read or write of a remote store may take.");

namespace larder {

std::string StoreFromFlags() { return absl::GetFlag(FLAGS_store); }

int StoreTimeoutFromFlags() { return absl::GetFlag(FLAGS_store_timeout_ms); }

std::string NamespaceFromFlags(const std::string& otherwise) {
  const std::string store_namespace = absl::GetFlag(FLAGS_store_namespace);
  return store_namespace.empty() ? otherwise : store_namespace;
}

int64_t GenerationFromFlags() { return absl::GetFlag(FLAGS_generation); }

}  // namespace larder
