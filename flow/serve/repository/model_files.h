// The layout of a model repository on disk: which models and versions exist, and where their files
// are.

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

// A copyable value that holds only paths. Each call reads the disk again, and follows symbolic
// links. Thread-safe.
class ModelFiles {
 public:
  // A repository with the layout `folder`/<name>/<version>/, where each version has a
  // pipeline.txtpb or else a model.onnx. Set `for_one_model` if the server was given a config or a
  // generation, which would wrongly apply to every model if there were several.
  static ModelFiles InFolder(std::string folder, bool for_one_model = false);

  // A repository of one ONNX or pipeline file, served as version 1. InvalidArgument if `name` would
  // not be valid as the name of a model's folder.
  static absl::StatusOr<ModelFiles> Single(std::string name, std::string path);

  // The models' names, sorted, including models that have no version. Fails if the folder cannot be
  // read.
  absl::StatusOr<std::vector<std::string>> Names() const;

  // InvalidArgument if `for_one_model` is set and the folder holds several models.
  absl::Status CheckModelCount() const;

  // The model's versions, or NotFound if it has none. `name` is validated, so it may come from a
  // client.
  absl::StatusOr<VersionSet> Versions(const std::string& name) const;

  // The path of the ONNX or pipeline file. `version` must be among Versions(name). An `onnx_name`
  // that is not empty replaces model.onnx. As in Triton, either may be a folder with a model.onnx.
  std::string PathOf(const std::string& name, const std::string& version,
                     const std::string& onnx_name = "") const;

  bool is_single() const { return !single_name_.empty(); }

  // The paths of the model's version pin and Triton config, whether or not the files exist. A
  // repository made by Single has neither file.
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
