// Finds a file's companions, such as a model's external data and config, when the file's path may
// be a symbolic link.
//
// With `current.onnx -> v7/model.onnx`, the companions are beside the link's target. In a Hugging
// Face cache, where each target is a blob named by its hash, the companions are beside the link.
// These functions therefore search the folder of the given path, of the real file, and of each link
// in between. All functions are thread-safe.

#ifndef LARDER_FLOW_LINKS_H_
#define LARDER_FLOW_LINKS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

// Resolves the relative path `name` against the folder of `path`, and then against the folder of
// each link target on the way to the real file. The results need not exist. Links to folders are
// resolved, so the results keep their meaning when a link is repointed.
std::vector<std::string> PathsBeside(const std::string& path, const std::string& name);

// The results of PathsBeside that exist. Of several paths to one file, only the first is listed. A
// dangling link is listed too, so that the caller fails to open it and does not continue without
// the file.
std::vector<std::string> FilesBeside(const std::string& path, const std::string& name);

// The single result of FilesBeside or, if there is none, the first result of PathsBeside.
// FailedPrecondition, naming the files, if there are several.
absl::StatusOr<std::string> OnlyFileBeside(const std::string& path, const std::string& name);

// Unavailable if `file` was opened through a link that now leads elsewhere. Call this after reading
// the files beside `file`, to make sure that they belong to the same version as `file`.
absl::Status CheckLinksStillLeadTo(const File& file);

}  // namespace larder

#endif  // LARDER_FLOW_LINKS_H_
