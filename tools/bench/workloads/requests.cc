#include "tools/bench/workloads/requests.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/npy/npy.h"
#include "tools/bench/workloads/row_sampler.h"

namespace larder {
namespace {

class RequestStream {
 public:
  explicit RequestStream(int64_t request_rows) : request_rows_(request_rows) {}

  absl::Status AddInput(const Workload& workload, const TensorSpec& input) {
    const std::string name = absl::StrCat("/", input.name, ".npy");
    const bool per_request = Exists(workload.per_request + name);
    LARDER_ASSIGN_OR_RETURN(
        NpyReader file,
        NpyReader::Open((per_request ? workload.per_request : workload.requests) + name));
    const int64_t rows = file.shape().empty() ? 0 : file.shape()[0];
    requests_ = std::min(requests_, per_request ? rows : rows / request_rows_);
    if (requests_ == 0) return absl::InvalidArgumentError(file.path() + " holds no whole request");
    inputs_.push_back({std::move(file), input.type, per_request});
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> NextBatch(int64_t rows) {
    const int64_t request = served_ % requests_;
    const int64_t part = served_++ / requests_ % (request_rows_ / rows);
    const int64_t first = request * request_rows_ + part * rows;
    std::vector<Tensor> batch;
    for (const Input& input : inputs_) {
      LARDER_ASSIGN_OR_RETURN(batch.emplace_back(),
                              input.per_request
                                  ? input.file.ReadRows(request, request + 1, input.type)
                                  : input.file.ReadRows(first, first + rows, input.type));
    }
    return batch;
  }

 private:
  struct Input {
    NpyReader file;
    DType type;
    bool per_request;
  };

  const int64_t request_rows_;
  int64_t requests_ = std::numeric_limits<int64_t>::max();
  int64_t served_ = 0;
  std::vector<Input> inputs_;
};

}  // namespace

absl::StatusOr<RequestSource> OpenRequestSource(const Workload& workload,
                                                const Signature& signature) {
  if (workload.own_batch_sizes.empty() || !signature.bags.empty()) {
    LARDER_ASSIGN_OR_RETURN(RowSampler sampler, RowSampler::Open(workload.requests, signature));
    return [sampler = std::move(sampler)](int64_t rows) mutable { return sampler.NextBatch(rows); };
  }
  const auto stream = std::make_shared<RequestStream>(workload.batch_size);
  for (const TensorSpec& input : signature.inputs)
    LARDER_RETURN_IF_ERROR(stream->AddInput(workload, input));
  return [stream](int64_t rows) { return stream->NextBatch(rows); };
}

}  // namespace larder
