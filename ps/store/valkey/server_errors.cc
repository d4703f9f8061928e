#include "ps/store/valkey/server_errors.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace larder::ps::valkey {

bool IsOutOfService(std::string_view error) {
  return std::ranges::any_of(std::array{"CLUSTERDOWN", "LOADING", "MASTERDOWN", "BUSY "},
                             [&](std::string_view kind) { return error.starts_with(kind); });
}

// Redis 6 puts words of its own before the error of a script's command.
bool IsReadOnly(std::string_view error) { return absl::StrContains(error, "READONLY "); }

absl::Status StatusOfError(std::string_view error, const Address& from) {
  const std::string message = absl::StrCat(from.ToString(), ": ", error);
  if (IsOutOfService(error) || IsReadOnly(error) || error.starts_with("TRYAGAIN"))
    return absl::UnavailableError(message);
  if (error.starts_with("OOM")) return absl::ResourceExhaustedError(message);
  if (error.starts_with("NOPERM") || error.starts_with("ERR ACL failure"))
    return absl::PermissionDeniedError(message);
  return absl::FailedPreconditionError(message);
}

}  // namespace larder::ps::valkey
