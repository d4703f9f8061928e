// Times larder-bench's synthetic DLRM in its steady state, once its row cache has warmed up, for
// the suites that compare cache settings.

#ifndef LARDER_TOOLS_BENCH_CACHED_STEADY_MODEL_H_
#define LARDER_TOOLS_BENCH_CACHED_STEADY_MODEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"

namespace larder {

// The times and the counts of lookups, accumulated over blocks of batches.
struct BlockTimings {
  double median_seconds() const;
  double hit_rate() const {
    return 1 - static_cast<double>(fetches) / static_cast<double>(lookups);
  }

  std::vector<double> block_seconds;  // For each block, the mean seconds for a batch.
  double seconds = 0;
  int64_t batches = 0;
  int64_t lookups = 0;
  int64_t fetches = 0;
};

// A warmed-up model, and the generator of its inputs. Not thread-safe.
class SteadyModel {
 public:
  // Loads the model, and scores batches until the row cache has fetched twice its capacity, or
  // until resident tables are in memory. Fails as LoadPlaced does.
  static absl::StatusOr<SteadyModel> Load(const std::string& path, const DlrmSpec& spec,
                                          int64_t batch_size, RuntimeOptions options,
                                          const LoadOptions& load = {});

  // Times a block of fresh batches. With lookahead, each batch is prefetched as the previous batch
  // starts, as in larder-run.
  absl::Status TimeBlock(bool look_ahead, BlockTimings& timings);

  // Times a block of fresh batches for each of `callers` threads, which all call the model at once.
  // Returns the batches that they finish in a second together.
  absl::StatusOr<double> TimeCallers(int callers);

 private:
  SteadyModel(std::shared_ptr<const Model> model, const DlrmSpec& spec, int64_t batch_size)
      : model_(std::move(model)), requests_(spec, /*seed=*/1), batch_size_(batch_size) {}

  std::vector<std::vector<Tensor>> NextBatches(int count);

  std::shared_ptr<const Model> model_;
  DlrmRequests requests_;
  int64_t batch_size_;
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_CACHED_STEADY_MODEL_H_
