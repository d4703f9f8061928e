// The embedded store, "rocksdb:DIR".

#ifndef LARDER_PS_STORE_ROCKSDB_BACKEND_H_
#define LARDER_PS_STORE_ROCKSDB_BACKEND_H_

#include "ps/store/driver.h"

namespace larder::ps {

// Opening is NotFound if there is no store in the folder, unless the options say to create one.
// Drafts keep checkpoints.
StoreBackend RocksDbBackend();

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_BACKEND_H_
