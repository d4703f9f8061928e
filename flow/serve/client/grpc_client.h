// A client of the gRPC service on loopback, for tests and benchmarks.

#ifndef LARDER_FLOW_SERVE_CLIENT_GRPC_CLIENT_H_
#define LARDER_FLOW_SERVE_CLIENT_GRPC_CLIENT_H_

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
}

namespace larder::serve {

// Each client has its own connection. Thread-safe.
class GrpcClient {
 public:
  struct Options {
    std::chrono::milliseconds timeout = std::chrono::minutes(1);
    std::string authorization;
    bool compresses = false;
  };

  struct Pending {
    std::future<absl::StatusOr<std::string>> answer;
    std::function<void()> cancel;
  };

  explicit GrpcClient(int port);

  // `method` is a bare name such as "ModelInfer", or a full name that starts with a slash. The
  // request and the answer are serialized.
  Pending Begin(std::string_view method, std::string_view request, const Options& options) const;
  absl::StatusOr<std::string> Call(std::string_view method, std::string_view request) const;
  // Sends all the requests on one stream while it reads the responses.
  absl::StatusOr<std::vector<std::string>> Stream(std::string_view method,
                                                  const std::vector<std::string>& requests) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_CLIENT_GRPC_CLIENT_H_
