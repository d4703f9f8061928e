// LazyStore names one namespace of a store, for the jobs in this folder. The store is opened when a
// job first needs it, so that an import whose files are refused creates no store.

#ifndef LARDER_FLOW_MODEL_STORE_JOBS_LAZY_STORE_H_
#define LARDER_FLOW_MODEL_STORE_JOBS_LAZY_STORE_H_

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

// Keeps the store open from then on. Thread-safe. Every method fails as ps::Store::Open does, and
// with InvalidArgument for a bad namespace.
class LazyStore {
 public:
  LazyStore(std::string uri, std::string store_namespace, std::vector<ps::StoreBackend> backends,
            ps::StoreOptions options = {})
      : uri_(std::move(uri)),
        store_namespace_(std::move(store_namespace)),
        backends_(std::move(backends)),
        options_(options) {}

  const std::string& uri() const { return uri_; }
  const std::string& store_namespace() const { return store_namespace_; }

  absl::StatusOr<ps::Store> Open() const { return OpenOnce(/*create=*/false); }
  absl::StatusOr<ps::Store> OpenOrCreate() const { return OpenOnce(/*create=*/true); }

  // Fails unless the store can be opened, or does not exist yet.
  absl::Status CheckReachableOrAbsent() const;

  // Returns the generation with this number or, for 0, the pinned or else the newest generation.
  absl::StatusOr<ps::Generation> NamedOrCurrent(int64_t number) const;

 private:
  absl::StatusOr<ps::Store> OpenOnce(bool create) const;

  const std::string uri_;
  const std::string store_namespace_;
  const std::vector<ps::StoreBackend> backends_;
  const ps::StoreOptions options_;
  mutable std::mutex mutex_;
  mutable std::optional<ps::Store> store_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_STORE_JOBS_LAZY_STORE_H_
