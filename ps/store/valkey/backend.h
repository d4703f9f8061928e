// The backend for stores in Valkey or Redis. Their URIs are:
//
//   valkey://HOST:PORT,...               a server, a primary and its replicas, or a cluster's nodes
//   valkey+sentinel://HOST:PORT,.../NAME  the Sentinels that monitor the primary NAME
//
// "valkeys" in place of "valkey" asks for TLS, and "redis" and "rediss" mean the same as those.
// Pass the backend to Store::Open, whose result owns the connections and is thread-safe. During an
// outage it also owns a thread, which probes the servers.

#ifndef LARDER_PS_STORE_VALKEY_BACKEND_H_
#define LARDER_PS_STORE_VALKEY_BACKEND_H_

#include "ps/store/driver.h"

namespace larder::ps {

// Users, passwords and certificates come from the variables LARDER_STORE_*, which
// docs/reference/stores.md lists. Opening is Unavailable if no host answers, and Unauthenticated if
// a password or a certificate is missing or refused. Drafts keep no checkpoints. The namespace of a
// writer that died stays locked for twice that writer's timeout.
StoreBackend ValkeyBackend();

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_VALKEY_BACKEND_H_
