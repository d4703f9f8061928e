// What the error replies of a Valkey server mean. The functions keep no state.

#ifndef LARDER_PS_STORE_VALKEY_SERVER_ERRORS_H_
#define LARDER_PS_STORE_VALKEY_SERVER_ERRORS_H_

#include <string_view>

#include "absl/status/status.h"
#include "ps/store/valkey/connection.h"

namespace larder::ps::valkey {

// Whether the server can serve no key for now, as while it loads its data or its cluster is down.
bool IsOutOfService(std::string_view error);

// Whether a write was refused because the server is a replica.
bool IsReadOnly(std::string_view error);

// Unavailable if the command may succeed later or on another server, ResourceExhausted for a server
// without memory, PermissionDenied for a refusal by the ACL, and otherwise FailedPrecondition.
absl::Status StatusOfError(std::string_view error, const Address& from);

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_SERVER_ERRORS_H_
