// The store and the generation that the flags name.

#ifndef LARDER_TOOLS_CTL_NAMED_STORE_H_
#define LARDER_TOOLS_CTL_NAMED_STORE_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const ps::Store>> NamedStore(bool create = false);

// Those of the namespace, oldest first.
absl::StatusOr<std::vector<ps::Generation>> PublishedGenerations(const ps::Store& store);

// --generation, or else the namespace's pinned generation, or else its newest.
absl::StatusOr<ps::Generation> NamedOrCurrent(const ps::Store& store);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_NAMED_STORE_H_
