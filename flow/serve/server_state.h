// The state that the HTTP and gRPC transports share: the models, the metrics, the tokens and the
// limit on decoded inputs. It answers the calls that both transports have.

#ifndef LARDER_FLOW_SERVE_SERVER_STATE_H_
#define LARDER_FLOW_SERVE_SERVER_STATE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/serve/bearer_token.h"
#include "flow/serve/metrics.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/triton/reports.h"

namespace larder::serve {

// What a call needs from its client.
enum class Access : uint8_t {
  kProbe,    // A health probe, which needs no token.
  kClient,   // Inference, and the calls that only read.
  kControl,  // A load or an unload.
};

// Thread-safe. Does not own the repository or the metrics, which must outlive it.
struct ServerState {
  // `authorization` is the value of the call's Authorization header or metadata, or empty.
  // Unauthenticated if the call needs a token that it does not show, and PermissionDenied if no
  // token would do.
  absl::Status CheckAccess(Access access, std::string_view authorization) const;

  // Handles a client's call to load a model. Fails as ChosenVersion and Repository::Load do.
  absl::Status Load(const std::string& name, const Parameters& parameters,
                    const Repository::IsAbandoned& is_abandoned) const;

  bool IsModelReady(std::string_view name, std::string_view version) const;

  // These fail as Repository::Find does. An empty `version` gives the metadata and the config of
  // the highest version, and the statistics of every version. An empty `name` gives the statistics
  // of every model.
  absl::StatusOr<ModelMetadata> DescribeModel(std::string_view name,
                                              std::string_view version) const;
  absl::StatusOr<std::string> ReportConfig(std::string_view name, std::string_view version,
                                           Encoding encoding) const;
  absl::StatusOr<std::string> ReportStatistics(std::string_view name, std::string_view version,
                                               Encoding encoding) const;

  Repository& repository;
  Metrics& metrics;
  BearerToken token;
  int64_t max_decoded_bytes;
  // If this is required, it is the only token for loads and unloads, and it is good for all calls.
  BearerToken admin_token = {};
  // Whether the ports can be reached only from this machine. If so, and there is no admin token,
  // every client may load and unload.
  bool is_loopback = false;
};

ServerMetadata DescribeServer();

// The server has no shared memory. Its status is therefore an empty list if `region` is empty, and
// otherwise NotFound.
absl::Status CheckSharedMemoryStatus(std::string_view region);
// The error for a call that registers a region.
absl::Status RefuseSharedMemory();

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_SERVER_STATE_H_
