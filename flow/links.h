// Finding the files that lie beside a file which may be reached through symbolic links.
//
// With `current.onnx -> v7/model.onnx`, a model's other files lie beside the link's target. In a
// Hugging Face cache, whose links lead to nameless blobs, they lie beside the link. So both places
// count, and so does each link in between. All functions are thread-safe.

#ifndef LARDER_FLOW_LINKS_H_
#define LARDER_FLOW_LINKS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

// The relative path `name`, taken from the folder of `path` and then from that of each link target
// on the way to the real file, whether or not anything is there. Links to folders are resolved, so
// the results keep their meaning when a link is repointed.
std::vector<std::string> PathsBeside(const std::string& path, const std::string& name);

// Those of PathsBeside that exist, with only the first of several paths to one file. A link that
// leads nowhere is listed too, so that the caller fails to open it and does not go on without it.
std::vector<std::string> FilesBeside(const std::string& path, const std::string& name);

// The only one of FilesBeside or, if there is none, the first of PathsBeside. FailedPrecondition,
// naming them, if there are several.
absl::StatusOr<std::string> OnlyFileBeside(const std::string& path, const std::string& name);

// Unavailable if `file` was opened through a link that now leads elsewhere. Call it after reading
// the files beside `file`, which would otherwise belong to another version.
absl::Status CheckLinksStillLeadTo(const File& file);

}  // namespace larder

#endif  // LARDER_FLOW_LINKS_H_
