// The `version_policy` in a Triton model's config.pbtxt.

#ifndef LARDER_TOOLS_SERVE_VERSION_POLICY_H_
#define LARDER_TOOLS_SERVE_VERSION_POLICY_H_

#include <string>

#include "absl/status/statusor.h"
#include "tools/serve/model_files.h"

namespace larder::serve {

// Those of the versions `on_disk` that the policy in the file at `path` lets a server serve, which
// may be none. That is all of them if there is no such file or it states no policy.
// InvalidArgument, starting with the path, if the file cannot be read or parsed. Thread-safe.
absl::StatusOr<VersionSet> ApplyVersionPolicy(const std::string& path, VersionSet on_disk);

}  // namespace larder::serve

#endif  // LARDER_TOOLS_SERVE_VERSION_POLICY_H_
