// The backend for stores in Valkey or Redis, whose URIs are "valkey://HOST:PORT" or
// "redis://HOST:PORT". The address is a single server, or any node of a cluster. Several nodes may
// be listed with commas, and the first that answers is used. Pass the backend to Store::Open, whose
// result owns the connections and is thread-safe.

#ifndef LARDER_PS_STORE_VALKEY_BACKEND_H_
#define LARDER_PS_STORE_VALKEY_BACKEND_H_

#include "ps/store/driver.h"

namespace larder::ps {

// The password comes from LARDER_STORE_PASSWORD and the user, if any, from LARDER_STORE_USER.
// Opening is Unavailable if no node answers, and Unauthenticated for a missing or wrong password.
// Drafts keep no checkpoints. The namespace of a writer that died stays locked for twice that
// writer's timeout.
StoreBackend ValkeyBackend();

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_VALKEY_BACKEND_H_
