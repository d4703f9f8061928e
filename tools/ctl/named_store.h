// The store and the namespace that the flags name.

#ifndef LARDER_TOOLS_CTL_NAMED_STORE_H_
#define LARDER_TOOLS_CTL_NAMED_STORE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/model/store_jobs/lazy_store.h"

namespace larder {

// InvalidArgument without --store.
absl::StatusOr<std::unique_ptr<const LazyStore>> NamedStore();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_NAMED_STORE_H_
