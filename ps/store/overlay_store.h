// A RowStore that makes a read-only table writable, by keeping the changed rows in a second store.
// The overlay shares ownership of both stores, and is thread-safe as a RowStore is.

#ifndef LARDER_PS_STORE_OVERLAY_STORE_H_
#define LARDER_PS_STORE_OVERLAY_STORE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Writes go to `changes`. A row that `changes` lacks is read from `base`, which is never written.
// If `base` has no optimizer state, such a row's state is zeros. InvalidArgument unless the schemas
// agree in everything but the name and the optimizer state, of which `base` must have the same
// amount or none.
absl::StatusOr<std::shared_ptr<RowStore>> OpenOverlayStore(std::shared_ptr<RowStore> changes,
                                                           std::shared_ptr<RowStore> base);

namespace internal {

// OpenOverlayStore's check of the schemas.
absl::Status CheckOverlay(const TableSchema& changes, const TableSchema& base);

}  // namespace internal
}  // namespace larder::ps

#endif  // LARDER_PS_STORE_OVERLAY_STORE_H_
