// The state that the HTTP and gRPC transports share: the models, the metrics, the token and the
// limit on decoded inputs.

#ifndef LARDER_FLOW_SERVE_SERVER_STATE_H_
#define LARDER_FLOW_SERVE_SERVER_STATE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "flow/serve/bearer_token.h"
#include "flow/serve/metrics.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/repository/repository.h"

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

  Repository& repository;
  Metrics& metrics;
  BearerToken token;
  int64_t max_decoded_bytes;
};

ServerMetadata DescribeServer();

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_SERVER_STATE_H_
