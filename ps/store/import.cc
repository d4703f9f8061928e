#include "ps/store/import.h"

#include <utility>

#include "base/status.h"
#include "ps/store/catalog.h"
#include "ps/store/copy_tables.h"
#include "ps/store/edit.h"

namespace larder::ps {

absl::StatusOr<Generation> Import(const Store& store, GenerationSpec spec,
                                  absl::Span<const std::shared_ptr<RowStore>> sources,
                                  const ImportProgress& progress) {
  spec.tables.clear();
  for (const auto& source : sources) spec.tables.push_back(source->schema());
  LARDER_RETURN_IF_ERROR(Annotate(spec.Validate(), store.uri()));
  LARDER_ASSIGN_OR_RETURN(const auto edit, Edit::Lock(Catalog::Of(store), spec.store_namespace));
  return CopyTables(*edit, {.spec = std::move(spec)}, sources, progress);
}

}  // namespace larder::ps
