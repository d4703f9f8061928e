// Makes sure that a Valkey store keeps what a writer gives it: that no primary evicts rows, and
// that a failover cannot undo a change. The functions are thread-safe. They retry through a
// failover, and are Unavailable at the store's timeout. They are PermissionDenied if the user may
// not run INFO or WAIT.

#ifndef LARDER_PS_STORE_VALKEY_DURABILITY_H_
#define LARDER_PS_STORE_VALKEY_DURABILITY_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ps/store/valkey/client.h"

namespace larder::ps::valkey {

// FailedPrecondition if a primary may evict keys that have no expiry, which would include rows.
absl::Status CheckEvictsNothing(Client& client);

// Makes a change, and waits until the connected replicas have all that their primaries have. If a
// primary was replaced meanwhile, its successor may lack the change, so the change is made again.
// For a change that readers see at once, `effect` tells in the error what stays in effect if only
// the wait fails.
absl::Status ChangeDurably(Client& client, absl::FunctionRef<absl::Status()> change,
                           std::string_view effect = "");

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_DURABILITY_H_
