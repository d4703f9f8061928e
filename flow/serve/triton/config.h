// A model's config.pbtxt, in Triton's format. docs/reference/triton.md says what Larder does with
// each field.

#ifndef LARDER_FLOW_SERVE_TRITON_CONFIG_H_
#define LARDER_FLOW_SERVE_TRITON_CONFIG_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/sched/pipeline_file.h"
#include "flow/sched/pipeline_spec.h"

namespace larder::triton {
class ModelConfig;
}

namespace larder::serve {

// Which versions to serve. With neither field set, the policy is `all`.
struct VersionPolicy {
  bool AllowsSeveral() const { return latest ? *latest > 1 : !specific || specific->size() > 1; }

  // How many of the highest versions are served. At least 1.
  std::optional<uint32_t> latest;
  std::optional<std::vector<std::string>> specific;
};

// The model that one step of an ensemble runs.
struct StepModel {
  std::string name;
  // Empty means the highest version in service.
  std::string version;
};

// An immutable value that is cheap to copy. Thread-safe.
class TritonConfig {
 public:
  // The config of a model that has no config.pbtxt.
  TritonConfig();

  // Returns the default config if there is no file at `path`. InvalidArgument, starting with the
  // path, if the file cannot be read or parsed.
  static absl::StatusOr<TritonConfig> Read(const std::string& path);

  // InvalidArgument, naming the file and the field, if ignoring a field could change the answers,
  // or if a value is out of range. The methods below expect this check to have passed, except for
  // version_policy().
  absl::Status CheckSupported() const;

  std::optional<VersionPolicy> version_policy() const;

  // The ONNX file's name within a version's folder, or empty for the usual name.
  const std::string& model_file_name() const;

  // Empty unless the model is an ensemble.
  std::vector<StepModel> steps() const;

  // A stage without a name or ports that runs the ONNX file at `path`, with the batching and the
  // replicas that the config asks for.
  sched::StageSpec StageFor(const std::string& path, const sched::PipelineDefaults& defaults) const;

  // Returns InvalidArgument with the file's path before `cause`.
  absl::Status Refuse(const std::string& cause) const;

  // For the other files of this folder.
  const std::string& path() const { return path_; }
  const triton::ModelConfig& proto() const { return *proto_; }

 private:
  std::string path_;
  std::shared_ptr<const triton::ModelConfig> proto_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_CONFIG_H_
