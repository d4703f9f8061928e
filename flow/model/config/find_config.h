// Finds a model's larder.txtpb. The config may lie beside the path that names the model or, if that
// path is a symbolic link, beside any target on the way to the real file. All functions are
// thread-safe.

#ifndef LARDER_FLOW_MODEL_CONFIG_FIND_CONFIG_H_
#define LARDER_FLOW_MODEL_CONFIG_FIND_CONFIG_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/model/config/config.h"

namespace larder {

// Every path at which FindModelConfig looks, whether or not a file is there.
std::vector<std::string> ConfigPathsOf(const std::string& model_path);

// The config of the open model, or an empty one if it has none. Fails as ReadModelConfig does; with
// FailedPrecondition if there are two that differ; and with Unavailable if a link to the model has
// been repointed since the model was opened.
absl::StatusOr<ModelConfig> FindModelConfig(const File& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_FIND_CONFIG_H_
