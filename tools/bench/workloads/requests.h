// Reads batches of any size from the request files of an exported model.

#ifndef LARDER_TOOLS_BENCH_WORKLOADS_REQUESTS_H_
#define LARDER_TOOLS_BENCH_WORKLOADS_REQUESTS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/signature.h"
#include "tools/bench/workloads/workloads.h"

namespace larder {

// Returns the inputs of the next batch, which has this many rows. Not thread-safe.
using RequestSource = std::function<absl::StatusOr<std::vector<Tensor>>(int64_t rows)>;

// A workload that names its own batch sizes has a stream of requests of the largest size. A batch
// is then some neighbouring rows of one request, and each batch comes from another request than the
// batch before. Rows come again only after the whole stream has been used.
//
// For any other workload, and for a model with bags, rows are drawn at random; see RowSampler.
absl::StatusOr<RequestSource> OpenRequestSource(const Workload& workload,
                                                const Signature& signature);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_WORKLOADS_REQUESTS_H_
