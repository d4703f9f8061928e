// Presents a table's rows in another format, so that they can be quantised on their way into a
// store, or decoded on their way out.

#ifndef LARDER_PS_STORE_CONVERTED_STORE_H_
#define LARDER_PS_STORE_CONVERTED_STORE_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_format.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Returns `source` itself if it has that format. Otherwise both formats must be floating-point or
// quantised, and the result is a read-only, thread-safe store that shares ownership of `source`.
// Optimizer state passes unchanged. A read fails as ConvertRecords does.
std::shared_ptr<RowStore> ConvertRows(std::shared_ptr<RowStore> source, const RowFormat& format);

// Passes to `visit` copies of records of the table `from`, whose rows are in the format `to`.
// InvalidArgument, naming the id, for a row that the format cannot hold.
absl::Status ConvertRecords(const TableSchema& from, absl::Span<const RowRef> records,
                            const RowFormat& to, RowStore::Visit visit);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_CONVERTED_STORE_H_
