// Copying tables into a store.

#ifndef LARDER_PS_STORE_IMPORT_H_
#define LARDER_PS_STORE_IMPORT_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/store/store.h"

namespace larder::ps {

// Hears how many rows are done, over all tables. Its failure ends the work.
using ImportProgress = std::function<absl::Status(int64_t rows)>;

// What an import does if the generation that it follows, for the same weights, has some of its
// tables and others too. A model reads all its tables from one generation, so one that needs those
// others would keep its old rows of every table.
enum class MissingTables : uint8_t { kRefuse, kAllow };

// Streams `sources` into a new generation, whose tables they become in place of the spec's, and
// publishes it. InvalidArgument if a source repeats an id, which further scans of it then find.
// FailedPrecondition if it refuses missing tables.
// After a failure the generation is dropped, or failing that, left for the next writer to drop.
absl::StatusOr<Generation> Import(const Store& store, GenerationSpec spec,
                                  absl::Span<const std::shared_ptr<RowStore>> sources,
                                  const ImportProgress& progress = nullptr,
                                  MissingTables missing_tables = MissingTables::kRefuse);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_IMPORT_H_
