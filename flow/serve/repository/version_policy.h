// Applies the `version_policy` in a Triton model's config.pbtxt, which limits the versions that the
// server may serve.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_
#define LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/serve/repository/model_files.h"

namespace larder::serve {

struct PolicyVersions {
  VersionSet allowed;
  // The versions for which an existing pin remains valid. `latest` excludes a version only because
  // newer versions have arrived, which is no reason to undo a rollback.
  VersionSet may_stay_pinned;
};

// Returns the versions `on_disk` that the policy in the file at `path` allows, which may be none.
// All versions are allowed if there is no such file or the file states no policy. InvalidArgument,
// starting with the path, if the file cannot be read or parsed. Thread-safe.
absl::StatusOr<PolicyVersions> ApplyVersionPolicy(const std::string& path,
                                                  const VersionSet& on_disk);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_
