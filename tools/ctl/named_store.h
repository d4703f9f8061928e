// Opens the store that --store names, and finds the generation that a store command should work on.

#ifndef LARDER_TOOLS_CTL_NAMED_STORE_H_
#define LARDER_TOOLS_CTL_NAMED_STORE_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const ps::Store>> NamedStore(bool create = false);

// The published generations of --store_namespace, oldest first.
absl::StatusOr<std::vector<ps::Generation>> PublishedGenerations(const ps::Store& store);

// Returns the generation that --generation names, or else the namespace's pinned generation, or
// else its newest generation.
absl::StatusOr<ps::Generation> NamedOrCurrent(const ps::Store& store);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_NAMED_STORE_H_
