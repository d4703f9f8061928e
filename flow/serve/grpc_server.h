// The gRPC transport of the server, which implements the Open Inference Protocol's service.

#ifndef LARDER_FLOW_SERVE_GRPC_SERVER_H_
#define LARDER_FLOW_SERVE_GRPC_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/serve/http/connection.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

struct GrpcOptions {
  // "host:port". Port 0 picks a free port.
  std::string address;
  // Null for no TLS. Read only during Start.
  const TlsIdentity* tls = nullptr;
  int max_message_bytes = 0;
  int max_connections = 0;
};

// Thread-safe. Destruction refuses new calls and waits for the calls that have begun.
class GrpcServer {
 public:
  // `server_state` must outlive the server. Unavailable if the server cannot listen on the address.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const ServerState& server_state,
                                                           const GrpcOptions& options);

  virtual ~GrpcServer() = default;

  virtual int port() const = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_GRPC_SERVER_H_
