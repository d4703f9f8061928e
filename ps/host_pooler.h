// Pools a table's rows and returns the results in host memory, for EmbeddingTable. The pooling runs
// on the device, or on the CPU if the device only holds rows.

#ifndef LARDER_PS_HOST_POOLER_H_
#define LARDER_PS_HOST_POOLER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/concurrency/idle_pool.h"
#include "device/row_kernels.h"
#include "ps/lookup.h"
#include "ps/row_cache.h"

namespace larder::ps {

// Keeps a stream and buffers for each concurrent call, and reuses them. Thread-safe.
class HostPooler {
 public:
  // Arguments that the caller has already validated. If `starts` is empty, each id is its own bag.
  struct Job {
    Lookup lookup;
    absl::Span<const int64_t> starts;
    Pooling pooling = Pooling::kSum;
    absl::Span<const float> weights;
  };

  explicit HostPooler(RowCache& cache);
  ~HostPooler();

  absl::Status Pool(const Job& job, absl::Span<float> rows);

 private:
  class Session;

  RowCache& cache_;
  IdlePool<Session> sessions_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_HOST_POOLER_H_
