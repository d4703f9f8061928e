// Puts a model behind the server, so that a gRPC client can be timed as a contestant.

#ifndef LARDER_TOOLS_BENCH_SERVE_SERVED_MODEL_H_
#define LARDER_TOOLS_BENCH_SERVE_SERVED_MODEL_H_

#include <string>

#include "absl/status/statusor.h"
#include "tools/bench/harness/time_in_turns.h"

namespace larder {

// The server runs in this process, on loopback and with its default settings, until the last copy
// of the contestant is destroyed. One client sends one request at a time. A time runs from sending
// the serialized request until the serialized response has arrived.
absl::StatusOr<Contestant> ServeOverGrpc(const std::string& path, int threads);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SERVE_SERVED_MODEL_H_
