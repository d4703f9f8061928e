// A RowStore for a read-only dense table whose rows are contiguous in host memory. The store shares
// ownership of the memory, and is thread-safe.

#ifndef LARDER_PS_STORE_MEMORY_STORE_H_
#define LARDER_PS_STORE_MEMORY_STORE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// `rows` holds schema.byte_size() bytes, at any alignment, which must not change. Fails as
// TableSchema::Validate does.
absl::StatusOr<std::shared_ptr<RowStore>> OpenMemoryStore(TableSchema schema,
                                                          std::shared_ptr<const void> rows);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_MEMORY_STORE_H_
