// Serves the requests of one HTTP/1.1 connection, one after another. A body is read only once the
// handler has screened its request and the budget has room for it.

#ifndef LARDER_FLOW_SERVE_HTTP_SESSION_H_
#define LARDER_FLOW_SERVE_HTTP_SESSION_H_

#include "flow/serve/http/handler.h"
#include "flow/serve/net/admission.h"
#include "flow/serve/net/port.h"

namespace larder::serve {

// Options for a port that speaks HTTP. `handler` must outlive that port. A request that cannot be
// read or admitted gets its reply from HttpHandler::Refusal. A connection over the port's limit may
// send one request.
PortOptions HttpSessions(HttpHandler& handler, const RequestLimits& limits);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_SESSION_H_
