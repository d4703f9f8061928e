// What both transports serve.

#ifndef LARDER_TOOLS_SERVE_BACKEND_H_
#define LARDER_TOOLS_SERVE_BACKEND_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/sha256.h"
#include "tools/serve/metrics.h"
#include "tools/serve/protocol/messages.h"
#include "tools/serve/repository.h"

namespace larder::serve {

// The secret that clients must show, if there is one.
class BearerToken {
 public:
  // Lets everyone in.
  BearerToken() = default;

  // The file holds one word of printable ASCII, with any blank space around it.
  static absl::StatusOr<BearerToken> FromFile(const std::string& path);

  bool is_required() const { return digest_.has_value(); }

  // Unauthenticated unless `authorization` is "Bearer " and the token. The time that it takes does
  // not depend on the token.
  absl::Status Check(std::string_view authorization) const;

 private:
  std::optional<Sha256Digest> digest_;
};

// Thread-safe.
struct Backend {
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

#endif  // LARDER_TOOLS_SERVE_BACKEND_H_
