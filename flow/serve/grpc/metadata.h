// The HTTP/2 headers with which a gRPC call begins and ends, as gRPC's PROTOCOL-HTTP2.md has them.

#ifndef LARDER_FLOW_SERVE_GRPC_METADATA_H_
#define LARDER_FLOW_SERVE_GRPC_METADATA_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "flow/serve/net/connection.h"

namespace larder::serve {

// What the server uses of a request's headers. A plain value.
struct CallMetadata {
  void Add(std::string_view name, std::string_view value);
  // InvalidArgument or Unimplemented if the headers are not those of a call that can be served.
  absl::Status Check() const;

  std::string method;
  std::string authorization;
  Clock::time_point deadline = Clock::time_point::max();
  // Whether the call's messages may be compressed.
  bool has_encoding = false;
  bool is_grpc = false;
  absl::Status problem;
};

using Headers = std::vector<std::pair<std::string_view, std::string>>;

Headers ResponseHeaders();
// Appends the trailers that end a call with `status`.
void AddTrailers(const absl::Status& status, Headers& headers);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_GRPC_METADATA_H_
