// Parses and formats the file that keeps a model's version pin across restarts. The file names the
// version that a load call has pinned, and the versions that were rolled back:
//
//   {"format": 2, "version": "1", "rolled_back": ["2", "3"]}
//
// `version` is left out once the model is no longer pinned. Format 1 has no `rolled_back`.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_VERSION_PIN_H_
#define LARDER_FLOW_SERVE_REPOSITORY_VERSION_PIN_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/serve/repository/model_files.h"

namespace larder::serve {

// A plain value. The functions below are thread-safe.
struct VersionPin {
  // Empty if the model is not pinned.
  std::string version;
  // The versions that are served again only if a load names them.
  VersionSet rolled_back;

  friend bool operator==(const VersionPin&, const VersionPin&) = default;
};

// For format 1, each of the versions `on_disk` above the pinned one counts as rolled back.
// InvalidArgument for text that is damaged or of a later format.
absl::StatusOr<VersionPin> ParseVersionPin(std::string_view text, const VersionSet& on_disk);

std::string FormatVersionPin(const VersionPin& pin);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_VERSION_PIN_H_
