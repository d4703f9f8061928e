// The file that keeps a model on one version across restarts: {"format": 1, "version": "2"}.

#ifndef LARDER_TOOLS_SERVE_VERSION_PIN_H_
#define LARDER_TOOLS_SERVE_VERSION_PIN_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder::serve {

// Empty if there is no such file. InvalidArgument for one that is damaged or of a later format.
absl::StatusOr<std::string> ReadVersionPin(const std::string& path);

// Replaces the file in one step, or removes it if `version` is empty. Touches nothing if the file
// already says so.
absl::Status WriteVersionPin(const std::string& path, const std::string& version);

}  // namespace larder::serve

#endif  // LARDER_TOOLS_SERVE_VERSION_PIN_H_
