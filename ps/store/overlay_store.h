// A writable table over a read-only one.

#ifndef LARDER_PS_STORE_OVERLAY_STORE_H_
#define LARDER_PS_STORE_OVERLAY_STORE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Writes go to `changes`, and rows that it lacks come from `base`, which is never written. Their
// optimizer state is then zeros. InvalidArgument unless the schemas agree in all but the name and
// the state, of which `base` has as much or none.
absl::StatusOr<std::shared_ptr<RowStore>> OpenOverlayStore(std::shared_ptr<RowStore> changes,
                                                           std::shared_ptr<RowStore> base);

namespace internal {

// OpenOverlayStore's check of the schemas.
absl::Status CheckOverlay(const TableSchema& changes, const TableSchema& base);

}  // namespace internal
}  // namespace larder::ps

#endif  // LARDER_PS_STORE_OVERLAY_STORE_H_
