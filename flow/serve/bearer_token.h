// The secret that clients must show, if there is one.

#ifndef LARDER_FLOW_SERVE_BEARER_TOKEN_H_
#define LARDER_FLOW_SERVE_BEARER_TOKEN_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/sha256.h"

namespace larder::serve {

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

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_BEARER_TOKEN_H_
