// Checks that a new generation will not reach other servers, or other rows, than its maker meant.

#ifndef LARDER_TOOLS_CTL_LINEAGE_H_
#define LARDER_TOOLS_CTL_LINEAGE_H_

#include <string_view>

#include "absl/status/status.h"
#include "ps/store/store.h"

namespace larder {

// FailedPrecondition if other weights than `parent`'s have generations of the same tables, unless
// `parent` has the `wanted` fingerprint.
absl::Status CheckIsOnlyChoice(const ps::Store& store, const ps::Generation& parent,
                               std::string_view wanted);

// FailedPrecondition if the same weights have a later generation of the same tables.
absl::Status CheckIsLatestOfItsKind(const ps::Store& store, const ps::Generation& generation);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_LINEAGE_H_
