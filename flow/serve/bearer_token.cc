#include "flow/serve/bearer_token.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/file.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "openssl/crypto.h"

namespace larder::serve {

absl::StatusOr<BearerToken> BearerToken::FromFile(const std::string& path) {
  constexpr size_t kMaxTokenBytes = 4096;
  LARDER_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, kMaxTokenBytes));
  const std::string_view word = Trimmed(contents);
  if (word.empty() || !std::ranges::all_of(word, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(path + ": a token is one word of printable ASCII");
  }
  BearerToken token;
  token.digest_ = Sha256Of(word);
  return token;
}

absl::Status BearerToken::Check(std::string_view authorization) const {
  if (!digest_) return absl::OkStatus();
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError("this server needs the header 'Authorization: Bearer TOKEN'");
  }
  // Comparing digests, which all have the same length, also hides the token's length.
  const Sha256Digest shown = Sha256Of(Trimmed(authorization.substr(kScheme.size())));
  return CRYPTO_memcmp(shown.bytes.data(), digest_->bytes.data(), Sha256Digest::kSize) == 0
             ? absl::OkStatus()
             : absl::UnauthenticatedError("the bearer token is wrong");
}

}  // namespace larder::serve
