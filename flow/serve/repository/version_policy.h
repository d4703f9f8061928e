// The `version_policy` in a Triton model's config.pbtxt.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_
#define LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/serve/repository/model_files.h"

namespace larder::serve {

struct PolicyVersions {
  VersionSet allowed;
  // Those on which an existing pin holds. `latest` excludes a version only because newer ones have
  // arrived, which is no reason to undo a rollback.
  VersionSet may_stay_pinned;
};

// Those of the versions `on_disk` that the policy in the file at `path` lets a server serve, which
// may be none. That is all of them if there is no such file or it states no policy.
// InvalidArgument, starting with the path, if the file cannot be read or parsed. Thread-safe.
absl::StatusOr<PolicyVersions> ApplyVersionPolicy(const std::string& path,
                                                  const VersionSet& on_disk);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_
