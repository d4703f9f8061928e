// Pools a table's rows for a caller on the host: on the device, if that computes.

#ifndef LARDER_PS_HOST_POOLER_H_
#define LARDER_PS_HOST_POOLER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/idle_pool.h"
#include "device/row_kernels.h"
#include "ps/lookup.h"
#include "ps/row_cache.h"

namespace larder::ps {

// Keeps a stream and buffers for each call that has run at once. Thread-safe.
class HostPooler {
 public:
  // Already checked. Without `starts`, each id is a bag.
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
