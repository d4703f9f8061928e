// Serves the gRPC calls of one HTTP/2 connection, on nghttp2.
//
// gRPC's own library is not used here, because it reads a whole message before it tells its size.
// The server could then neither make a large request wait for memory, nor refuse it unread.

#ifndef LARDER_FLOW_SERVE_GRPC_SESSION_H_
#define LARDER_FLOW_SERVE_GRPC_SESSION_H_

#include "flow/serve/grpc/handler.h"
#include "flow/serve/net/admission.h"
#include "flow/serve/net/port.h"

namespace larder::serve {

// Options for a port that speaks gRPC. `handler` must outlive that port.
PortOptions GrpcSessions(GrpcHandler& handler, const RequestLimits& limits);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_GRPC_SESSION_H_
