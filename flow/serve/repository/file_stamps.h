// Fingerprints of a model's files. They let the server check, before it reloads a model by itself,
// that the reload would read the same files as the first load did, and notice a file that was
// overwritten while in service.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_FILE_STAMPS_H_
#define LARDER_FLOW_SERVE_REPOSITORY_FILE_STAMPS_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/file.h"

namespace larder::serve {

// A copyable value.
struct FileStamps {
  void Add(const FileStamps& other);

  // Maps the name of a file or config, as error messages show it, to a stamp that changes when that
  // file or config changes.
  std::map<std::string, std::string> by_name;
  // The ONNX files and their external data, from which a loaded model goes on reading.
  std::vector<std::shared_ptr<const File>> open_files;
};

// Stamps the ONNX or pipeline file at `path`, the models and plug-ins that a pipeline names, and
// the models' external data and configs. A `config_path` that is not empty replaces those configs.
// Never fails: a file that cannot be read is left for the load to report. Thread-safe.
FileStamps StampFiles(const std::string& path, const std::string& config_path);

// FailedPrecondition, naming what has changed, if the two sets of stamps differ. Thread-safe.
absl::Status CheckSameFiles(const FileStamps& in_service, const FileStamps& now);

// Fails as File::CheckUnmodified does for any of the open files. Thread-safe.
absl::Status CheckNotOverwritten(const FileStamps& stamps);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_FILE_STAMPS_H_
