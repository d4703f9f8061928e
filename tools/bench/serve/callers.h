// Requests for the synthetic DLRM, and clients that send them to a server in the same process.

#ifndef LARDER_TOOLS_BENCH_SERVE_CALLERS_H_
#define LARDER_TOOLS_BENCH_SERVE_CALLERS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/serve/server.h"
#include "flow/synthetic/dlrm.h"
#include "tools/bench/serve/load.h"

namespace larder {

enum class Transport : uint8_t { kHttp, kGrpc };

inline std::string NameOf(Transport transport) {
  return transport == Transport::kHttp ? "HTTP" : "gRPC";
}

using Requests = std::vector<std::string>;

// The requests are for a model named "dlrm", and carry binary tensors, as tritonclient sends them.
absl::StatusOr<Requests> MakeRequests(const DlrmSpec& spec, Transport transport, int64_t rows);

// The caller has a connection of its own. `requests` must outlive it.
absl::StatusOr<Caller> Connect(const serve::Server& server, Transport transport,
                               const Requests& requests);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SERVE_CALLERS_H_
