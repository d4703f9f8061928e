// Import copies whole tables into a store as a new generation. It is thread-safe, keeps no
// reference to its arguments, and is Aborted while the namespace has another writer.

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

// Called with the number of rows done so far, over all tables. Returning an error cancels the work.
using ImportProgress = std::function<absl::Status(int64_t rows)>;

// What an import does if the previous generation of the same weights has some of the imported
// tables, and also tables that the import lacks. A model reads all its tables from one generation,
// so a model that needs the missing tables would keep its old rows of every table.
enum class MissingTables : uint8_t { kRefuse, kAllow };

// Streams `sources` into a new generation and publishes it. The sources' schemas replace
// `spec.tables`. InvalidArgument if a source repeats an id; the source is then scanned again to
// name the id. FailedPrecondition if tables are missing and `missing_tables` is kRefuse. After a
// failure the generation is dropped or, if that fails too, left for the next writer to drop.
absl::StatusOr<Generation> Import(const Store& store, GenerationSpec spec,
                                  absl::Span<const std::shared_ptr<RowStore>> sources,
                                  const ImportProgress& progress = nullptr,
                                  MissingTables missing_tables = MissingTables::kRefuse);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_IMPORT_H_
