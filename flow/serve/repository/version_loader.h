// Loads one version of a model from a repository's files, and warms it up. The version may be an
// ONNX file, a pipeline file or an ensemble of other models.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_VERSION_LOADER_H_
#define LARDER_FLOW_SERVE_REPOSITORY_VERSION_LOADER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/model/service/service.h"
#include "flow/serve/repository/file_stamps.h"
#include "flow/serve/repository/model_files.h"
#include "flow/serve/repository/served_model.h"
#include "flow/serve/triton/config.h"

namespace larder::serve {

// Does not own `files` or `host`, which must outlive it. Thread-safe if its callbacks are.
struct VersionLoader {
  // Unless `required` is null, the version's files must match those stamps. Fails as
  // ServiceHost::Load, CheckSameFiles, `find_member` and the warm-up do, or with InvalidArgument if
  // the config is not supported or does not fit the model.
  absl::StatusOr<std::unique_ptr<ServedModel>> Load(const std::string& name,
                                                    const std::string& version,
                                                    const TritonConfig& config,
                                                    const FileStamps* required) const;

  const ModelFiles& files;
  ServiceHost& host;
  // Equals the config path in the host's load options.
  std::string config_path;
  // Returns the version in service that a step of an ensemble asks for.
  std::function<absl::StatusOr<ModelHandle>(const StepModel&)> find_member;
  // Called after the load, before the warm-up.
  std::function<void(const LoadReport&)> loaded;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_VERSION_LOADER_H_
