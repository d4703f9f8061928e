// What both transports serve.

#ifndef LARDER_TOOLS_SERVE_SERVER_STATE_H_
#define LARDER_TOOLS_SERVE_SERVER_STATE_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tools/serve/bearer_token.h"
#include "tools/serve/metrics.h"
#include "tools/serve/protocol/messages.h"
#include "tools/serve/repository.h"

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

#endif  // LARDER_TOOLS_SERVE_SERVER_STATE_H_
