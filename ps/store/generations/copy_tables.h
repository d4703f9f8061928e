// Copies whole tables into a new generation. Imports and compactions both use this code.

#ifndef LARDER_PS_STORE_GENERATIONS_COPY_TABLES_H_
#define LARDER_PS_STORE_GENERATIONS_COPY_TABLES_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/generation.h"
#include "ps/store/generations/edit.h"
#include "ps/store/import.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Writes and publishes `generation`, each of whose tables has the rows of one of `sources`.
absl::StatusOr<Generation> CopyTables(Edit& edit, Generation generation,
                                      absl::Span<const std::shared_ptr<RowStore>> sources,
                                      const ImportProgress& progress);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_COPY_TABLES_H_
