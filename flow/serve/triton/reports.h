// Encodes the responses of Triton's model configuration and statistics extensions. The functions
// are thread-safe, and fail with Internal if a name cannot be written as JSON.

#ifndef LARDER_FLOW_SERVE_TRITON_REPORTS_H_
#define LARDER_FLOW_SERVE_TRITON_REPORTS_H_

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/triton/config.h"

namespace larder::serve {

enum class Encoding : uint8_t {
  kJson,   // An HTTP body.
  kProto,  // A gRPC message.
};

// What one version of a model has done since it was loaded.
struct ModelStatistics {
  struct Requests {
    int64_t count = 0;
    std::chrono::nanoseconds time{0};
  };

  std::string name;
  std::string version;
  // The epoch if there has been no request.
  std::chrono::system_clock::time_point last_request;
  // The rows of the successful requests. A request counts as one row if the model's config declares
  // no batch axis.
  int64_t rows = 0;
  // Runs of the model, or of all of a pipeline's stages.
  int64_t runs = 0;
  Requests succeeded;
  Requests failed;
  // The requests that ran. Summed over those requests: the wait for their batch, and the time that
  // their batch took to merge its inputs, to run, and to split its outputs.
  int64_t requests_run = 0;
  std::chrono::nanoseconds waiting{0};
  std::chrono::nanoseconds merging{0};
  std::chrono::nanoseconds running{0};
  std::chrono::nanoseconds splitting{0};
};

// Reports the fields of `config` that Larder applies, completed with the tensors in `model`.
absl::StatusOr<std::string> EncodeModelConfig(const TritonConfig& config,
                                              const ModelMetadata& model, Encoding encoding);

absl::StatusOr<std::string> EncodeStatistics(absl::Span<const ModelStatistics> models,
                                             Encoding encoding);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_REPORTS_H_
