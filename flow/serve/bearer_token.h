// Authentication by bearer token: a shared secret that clients send in the Authorization header.

#ifndef LARDER_FLOW_SERVE_BEARER_TOKEN_H_
#define LARDER_FLOW_SERVE_BEARER_TOKEN_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/sha256.h"

namespace larder::serve {

// A copyable value that holds only the token's digest. Const methods are thread-safe.
class BearerToken {
 public:
  // Requires no token, so Check accepts every request.
  BearerToken() = default;

  // Reads the token from a file that holds one word of printable ASCII, with any whitespace around
  // it. Fails as ReadFile does, or with InvalidArgument for other contents.
  static absl::StatusOr<BearerToken> FromFile(const std::string& path);

  friend bool operator==(const BearerToken&, const BearerToken&) = default;

  bool is_required() const { return digest_.has_value(); }

  // Unauthenticated if a token is required and `authorization` is not "Bearer " followed by that
  // token. The comparison takes constant time, so it does not leak the token.
  absl::Status Check(std::string_view authorization) const;

 private:
  std::optional<Sha256Digest> digest_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_BEARER_TOKEN_H_
