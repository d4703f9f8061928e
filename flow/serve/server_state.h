// What both transports serve.

#ifndef LARDER_FLOW_SERVE_SERVER_STATE_H_
#define LARDER_FLOW_SERVE_SERVER_STATE_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "flow/serve/bearer_token.h"
#include "flow/serve/metrics.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/repository/repository.h"

namespace larder::serve {

// Thread-safe.
struct ServerState {
  // A load call: fails as ChosenVersion and Repository::Load do.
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
