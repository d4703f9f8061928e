// Predicts the misses of a row cache with a scaled-down copy of it. The copy is a real
// ps::RowCache, so it has the real policy and the real cost of the index. Its tables, its budget
// and its lookups are all a sample's share of the originals, and its stores do no I/O.

#ifndef LARDER_FLOW_MODEL_SIZING_MINIATURE_CACHE_H_
#define LARDER_FLOW_MODEL_SIZING_MINIATURE_CACHE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "flow/model/model.h"
#include "flow/model/sizing/id_sampler.h"
#include "ps/cache_size.h"
#include "ps/row_cache.h"

namespace larder {

// Not thread-safe. Its errors are those of ps::RowCache.
class MiniatureCache {
 public:
  // `size` is the miniature's own budget. A percentage means the same at every `rate`. At a rate of
  // 1, the miniature is the cache itself, and sees the ids unchanged. `cpu` and `pool` must outlive
  // the result.
  static absl::StatusOr<std::unique_ptr<MiniatureCache>> Create(
      const Device& cpu, ThreadPool& pool, absl::Span<const TableReport> tables, CacheSize size,
      double rate);

  // Acquires the sampled ids of these lookups as one batch.
  absl::Status Replay(absl::Span<const RankedIds> lookups);

  double rate() const { return rate_; }
  bool IsResident(int table) const {
    return tables_[table] == nullptr || tables_[table]->resident();
  }
  // The misses so far, among the sampled lookups of a table that is not resident.
  int64_t MissesOf(int table) const;

 private:
  explicit MiniatureCache(double rate) : rate_(rate) {}

  const double rate_;
  std::unique_ptr<ps::RowCache> cache_;
  std::vector<std::unique_ptr<ps::Table>> tables_;  // Null for a table outside the budget.
  std::unique_ptr<Stream> stream_;
  ps::Workspace workspace_;
  std::vector<std::vector<int64_t>> sampled_ids_;  // For each lookup of a batch.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_MINIATURE_CACHE_H_
