// Loads a model with its tables placed as a suite needs them, wholly resident or all cached, and
// reads a workload's requests for it.

#ifndef LARDER_TOOLS_BENCH_CACHED_PLACEMENT_H_
#define LARDER_TOOLS_BENCH_CACHED_PLACEMENT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/model/model.h"
#include "flow/model/options.h"
#include "tools/bench/workloads/workloads.h"

namespace larder {

// Fails unless the model has tables, and they are resident if the cache's size is `auto` and cached
// otherwise. Returns once resident tables have been copied into memory.
absl::StatusOr<std::shared_ptr<const Model>> LoadPlaced(const std::string& path,
                                                        RuntimeOptions runtime,
                                                        const LoadOptions& load = {});

absl::StatusOr<std::shared_ptr<const Model>> LoadResident(const Workload& workload, int threads);

// Splits the requests into batches as larder-run does.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenRequests(const Workload& workload,
                                                          std::shared_ptr<const Model> model);

// Sums one count over the model's tables.
int64_t TotalOf(const Model& model, int64_t TableReport::* count);

// The bytes of one row, as a mean over all rows of the model's tables.
int64_t MeanRowBytes(const Model& model);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_CACHED_PLACEMENT_H_
