// Where a server's models lie on disk.

#ifndef LARDER_TOOLS_SERVE_MODEL_FILES_H_
#define LARDER_TOOLS_SERVE_MODEL_FILES_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace larder::serve {

// Versions are numbers of any length, with no leading zero.
struct VersionOrder {
  bool operator()(std::string_view a, std::string_view b) const {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  }
};

// The version that a repository would serve this file as, or "1", as for a single model, if it
// does not lie as in a repository.
std::string VersionOfModelFile(const std::string& path);

// Looks at the disk afresh in each call, and follows symbolic links. Thread-safe.
class ModelFiles {
 public:
  // `folder`/<name>/<version>/, with a pipeline.txtpb or else a model.onnx.
  static ModelFiles InFolder(std::string folder);

  // One ONNX or pipeline file, as version 1. InvalidArgument if `name` could not be a folder's.
  static absl::StatusOr<ModelFiles> Single(std::string name, std::string path);

  // In order, even those with no version. Fails if the folder cannot be read.
  absl::StatusOr<std::vector<std::string>> Names() const;

  // At least one, oldest first, or else NotFound. `name` may come from anyone.
  absl::StatusOr<std::vector<std::string>> Versions(const std::string& name) const;

  // `version` is among Versions(name).
  std::string PathOf(const std::string& name, const std::string& version) const;

  // Where the model's version pin is kept. Empty for a single model, which needs none.
  std::string PinPathOf(const std::string& name) const;

 private:
  ModelFiles(std::string path, std::string single_name)
      : path_(std::move(path)), single_name_(std::move(single_name)) {}

  std::string path_;
  // Empty if `path_` is a folder of models.
  std::string single_name_;
};

}  // namespace larder::serve

#endif  // LARDER_TOOLS_SERVE_MODEL_FILES_H_
