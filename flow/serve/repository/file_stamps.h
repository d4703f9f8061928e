// Telling whether a second load of a path would read what the first one did.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_FILE_STAMPS_H_
#define LARDER_FLOW_SERVE_REPOSITORY_FILE_STAMPS_H_

#include <map>
#include <string>

#include "absl/status/status.h"

namespace larder::serve {

// By what a message calls it, a text that differs once a file or a config is another.
using FileStamps = std::map<std::string, std::string>;

// Of the ONNX or pipeline file at `path`, the models and plug-ins that it names, and their external
// data and configs. `config_path`, unless it is empty, takes the place of those configs. What
// cannot be read is left for the load to report. Thread-safe.
FileStamps StampFiles(const std::string& path, const std::string& config_path);

// FailedPrecondition, naming what has changed, if the two differ.
absl::Status CheckSameFiles(const FileStamps& in_service, const FileStamps& now);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_FILE_STAMPS_H_
