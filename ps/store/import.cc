#include "ps/store/import.h"

#include <utility>

#include "base/status.h"

namespace larder::ps {
namespace {

absl::Status Fill(Draft& draft, absl::Span<const std::shared_ptr<RowStore>> sources,
                  const ImportProgress& progress, std::string_view uri) {
  int64_t done = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    RowStore& target = *draft.tables()->tables()[i];
    LARDER_RETURN_IF_ERROR(sources[i]->Scan([&](absl::Span<const RowRef> block) {
      LARDER_RETURN_IF_ERROR(Annotate(target.Write(block), uri));
      done += std::ssize(block);
      return progress ? progress(done) : absl::OkStatus();
    }));
  }
  return draft.Publish();
}

}  // namespace

absl::StatusOr<Generation> Import(const Store& store, GenerationSpec spec,
                                  absl::Span<const std::shared_ptr<RowStore>> sources,
                                  const ImportProgress& progress) {
  spec.tables.clear();
  for (const auto& source : sources) spec.tables.push_back(source->schema());
  LARDER_ASSIGN_OR_RETURN(Draft draft, store.Begin(std::move(spec)));
  if (absl::Status status = Fill(draft, sources, progress, store.uri()); !status.ok()) {
    draft.Discard().IgnoreError();
    return status;
  }
  return draft.generation();
}

}  // namespace larder::ps
