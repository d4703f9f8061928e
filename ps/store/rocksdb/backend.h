// The backend for the embedded store, on a local disk, whose URIs are "rocksdb:DIR". Pass it to
// Store::Open, whose result owns the open store and is thread-safe.

#ifndef LARDER_PS_STORE_ROCKSDB_BACKEND_H_
#define LARDER_PS_STORE_ROCKSDB_BACKEND_H_

#include "ps/store/driver.h"

namespace larder::ps {

// Opening is NotFound if there is no store in the folder, unless the options say to create the
// store. Drafts support checkpoints.
StoreBackend RocksDbBackend();

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_BACKEND_H_
