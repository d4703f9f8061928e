#include "flow/model/cached_rows.h"

#include <optional>
#include <utility>

#include "base/status.h"

namespace larder {
namespace {

class CachedRows final : public program::RowSource {
 public:
  CachedRows(ps::RowCache& cache, std::vector<ps::Table*> tables)
      : cache_(cache), tables_(std::move(tables)) {}

  absl::StatusOr<std::unique_ptr<program::RowHolder>> NewHolder() override {
    return std::make_unique<Holder>(*this);
  }

  void Prefetch(absl::Span<const program::RowRequest> requests) override {
    std::vector<ps::Lookup> lookups;
    Translate(requests, lookups);
    cache_.Prefetch(lookups);
  }

 private:
  class Holder final : public program::RowHolder {
   public:
    explicit Holder(const CachedRows& source) : source_(source) {}

    absl::Status Hold(absl::Span<const program::RowRequest> requests, Stream& stream,
                      absl::Span<RowList> rows) override {
      source_.Translate(requests, lookups_);
      LARDER_ASSIGN_OR_RETURN(lease_, source_.cache_.Acquire(lookups_, stream, workspace_));
      for (size_t i = 0; i < rows.size(); ++i) rows[i] = lease_.rows(i);
      return absl::OkStatus();
    }

    void Release() override { lease_ = {}; }

   private:
    const CachedRows& source_;
    std::vector<ps::Lookup> lookups_;
    ps::Workspace workspace_;
    ps::Lease lease_;
  };

  void Translate(absl::Span<const program::RowRequest> requests,
                 std::vector<ps::Lookup>& lookups) const {
    lookups.clear();
    for (const program::RowRequest& request : requests) {
      lookups.push_back({.table = tables_[request.table],
                         .ids = request.ids,
                         .padding_id = request.skipped,
                         .ids_in_range = true});
    }
  }

  ps::RowCache& cache_;
  const std::vector<ps::Table*> tables_;
};

}  // namespace

std::unique_ptr<program::RowSource> RowSourceOver(ps::RowCache& cache,
                                                  std::vector<ps::Table*> tables) {
  return std::make_unique<CachedRows>(cache, std::move(tables));
}

}  // namespace larder
