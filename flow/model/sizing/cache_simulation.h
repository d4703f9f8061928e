// Finds the miss curve of a stream of lookups in one pass, by replaying them through row caches of
// many sizes at once. A large cache is simulated in miniature, on a spatial sample of the ids, so
// memory depends neither on the size of the tables nor on the length of the stream.
//
//   LARDER_ASSIGN_OR_RETURN(auto simulation, CacheSimulation::Create(model.Tables(), pool));
//   LARDER_RETURN_IF_ERROR(model.VisitIds(inputs, [&](auto ids) { return simulation->Add(ids); }));
//   const MissCurve curve = simulation->Curve();

#ifndef LARDER_FLOW_MODEL_SIZING_CACHE_SIMULATION_H_
#define LARDER_FLOW_MODEL_SIZING_CACHE_SIMULATION_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "flow/model/model.h"
#include "flow/model/sizing/miss_curve.h"
#include "ps/cache_size.h"

namespace larder {

struct SimulationOptions {
  // Sizes to predict besides the usual ones, which are six for each power of ten.
  std::vector<CacheSize> more_sizes;
  // Each miniature has room for about this many of the widest rows, and for more if there are many
  // tables. More rows lessen the sampling error, and cost time and memory.
  int64_t miniature_rows = 16384;
};

// Owns its caches and a copy of the tables' descriptions. Not thread-safe.
class CacheSimulation {
 public:
  // `pool` must outlive the result. FailedPrecondition if none of the tables can be cached;
  // InvalidArgument for the size `auto`, or fewer than one miniature row.
  static absl::StatusOr<std::unique_ptr<CacheSimulation>> Create(
      std::vector<TableReport> tables, ThreadPool& pool, const SimulationOptions& options = {});

  virtual ~CacheSimulation() = default;

  // Replays lookups whose rows are fetched together. InvalidArgument for a table that does not
  // exist. Otherwise fails as ps::RowCache::Acquire does, after which the curve is meaningless.
  virtual absl::Status Add(absl::Span<const TableIds> lookups) = 0;

  // The curve of the lookups so far. The same lookups always give the same samples.
  virtual MissCurve Curve() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_CACHE_SIMULATION_H_
