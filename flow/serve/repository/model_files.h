// Where a server's models lie on disk.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_MODEL_FILES_H_
#define LARDER_FLOW_SERVE_REPOSITORY_MODEL_FILES_H_

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder::serve {

// Orders versions as numbers, which may have any length.
struct VersionOrder {
  bool operator()(std::string_view a, std::string_view b) const {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  }
};

using VersionSet = std::set<std::string, VersionOrder>;

// Looks at the disk afresh in each call, and follows symbolic links. Thread-safe.
class ModelFiles {
 public:
  // `folder`/<name>/<version>/, with a pipeline.txtpb or else a model.onnx. `for_one_model` says
  // that the server has a config or a generation that would apply to every model.
  static ModelFiles InFolder(std::string folder, bool for_one_model = false);

  // One ONNX or pipeline file, as version 1. InvalidArgument if `name` could not be a folder's.
  static absl::StatusOr<ModelFiles> Single(std::string name, std::string path);

  // In order, even those with no version. Fails if the folder cannot be read.
  absl::StatusOr<std::vector<std::string>> Names() const;

  // InvalidArgument if the folder is for one model and holds several.
  absl::Status CheckModelCount() const;

  // At least one, or else NotFound. `name` may come from anyone.
  absl::StatusOr<VersionSet> Versions(const std::string& name) const;

  // `version` is among Versions(name).
  std::string PathOf(const std::string& name, const std::string& version) const;

  bool is_single() const { return !single_name_.empty(); }

  // Where the model's version pin and its Triton config would be. A single model has neither.
  std::string PinPathOf(const std::string& name) const;
  std::string TritonConfigPathOf(const std::string& name) const;

 private:
  ModelFiles(std::string path, std::string single_name, bool for_one_model)
      : path_(std::move(path)),
        single_name_(std::move(single_name)),
        for_one_model_(for_one_model) {}

  std::string path_;
  // Empty if `path_` is a folder of models.
  std::string single_name_;
  bool for_one_model_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_MODEL_FILES_H_
