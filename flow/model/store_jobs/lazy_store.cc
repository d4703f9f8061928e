#include "flow/model/store_jobs/lazy_store.h"

#include "base/status.h"
#include "ps/store/history.h"

namespace larder {

absl::StatusOr<ps::Store> LazyStore::OpenOnce(bool create) const {
  const std::scoped_lock lock(mutex_);
  if (store_) return *store_;
  LARDER_RETURN_IF_ERROR(ps::ValidateNamespace(store_namespace_));
  ps::StoreOptions options = options_;
  options.create = create;
  LARDER_ASSIGN_OR_RETURN(store_, ps::Store::Open(uri_, backends_, options));
  return *store_;
}

absl::Status LazyStore::CheckReachableOrAbsent() const {
  const absl::Status status = Open().status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::StatusOr<ps::Generation> LazyStore::NamedOrCurrent(int64_t number) const {
  LARDER_ASSIGN_OR_RETURN(const ps::Store store, Open());
  if (number != 0) return store.Get(store_namespace_, number);
  return ps::PinnedOrNewest(store, store_namespace_);
}

}  // namespace larder
