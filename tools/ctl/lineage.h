// Checks that a new generation will not reach other servers, or other rows, than its maker meant.

#ifndef LARDER_TOOLS_CTL_LINEAGE_H_
#define LARDER_TOOLS_CTL_LINEAGE_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "ps/store/store.h"

namespace larder {

// Whether they have tables of the same names, for the same weights or both for none.
bool InOneLine(const ps::Generation& a, const ps::Generation& b);

// Each warns on standard error: if a child leaves out generations of its line that came after its
// parent, and if models would take their own rows rather than these, which are nobody's.
// `published` has its namespace's generations, oldest first.
void WarnOfLostChanges(const ps::Generation& generation,
                       const std::vector<ps::Generation>& published);
void WarnIfPassedOver(const ps::Generation& generation,
                      const std::vector<ps::Generation>& published);

// FailedPrecondition if other weights than `parent`'s have generations of the same tables, unless
// `parent` has the `wanted` fingerprint.
absl::Status CheckIsOnlyChoice(const ps::Store& store, const ps::Generation& parent,
                               std::string_view wanted);

// FailedPrecondition if the same weights have a later generation of the same tables.
absl::Status CheckIsLatestOfItsKind(const ps::Store& store, const ps::Generation& generation);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_LINEAGE_H_
