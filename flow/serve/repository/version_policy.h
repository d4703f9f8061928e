// Applies the `version_policy` in a Triton model's config.pbtxt, which limits the versions that the
// server may serve.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_
#define LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_

#include <optional>

#include "flow/serve/repository/model_files.h"
#include "flow/serve/triton/config.h"

namespace larder::serve {

struct PolicyVersions {
  VersionSet allowed;
  // The versions for which an existing pin remains valid. `latest` excludes a version only because
  // newer versions have arrived, which is no reason to undo a rollback.
  VersionSet may_stay_pinned;
};

// Returns the versions `on_disk` that the policy allows, which may be none. Without a policy, all
// versions are allowed. Thread-safe.
PolicyVersions ApplyVersionPolicy(const std::optional<VersionPolicy>& policy,
                                  const VersionSet& on_disk);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_VERSION_POLICY_H_
