#include "flow/serve/server_state.h"

#include "base/status.h"
#include "base/version.h"
#include "flow/serve/protocol/version_choice.h"

namespace larder::serve {

absl::Status ServerState::CheckAccess(Access access, std::string_view authorization) const {
  return access == Access::kProbe ? absl::OkStatus() : token.Check(authorization);
}

absl::Status ServerState::Load(const std::string& name, const Parameters& parameters,
                               const Repository::IsAbandoned& is_abandoned) const {
  LARDER_ASSIGN_OR_RETURN(const std::string version, ChosenVersion(parameters));
  return repository.Load(name, version, is_abandoned);
}

ServerMetadata DescribeServer() {
  return {.name = "larder",
          .version = std::string(kLarderVersion),
          .extensions = {"binary_tensor_data", "model_repository"}};
}

}  // namespace larder::serve
