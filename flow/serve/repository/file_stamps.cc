#include "flow/serve/repository/file_stamps.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/config/find_config.h"
#include "flow/model/service/service.h"
#include "flow/sched/pipeline_file.h"

namespace larder::serve {
namespace {

std::string StampOf(const File& file) {
  const FileVersion& version = file.version();
  return absl::StrCat(version.device, " ", version.inode, " ", version.size, " ",
                      version.modified_ns);
}

// A plug-in's model may be a folder, or may not be a path at all.
void StampPath(const std::string& path, FileStamps& stamps) {
  const absl::StatusOr<File> file = File::Open(path);
  std::error_code ignored;
  stamps[path] = file.ok() ? StampOf(*file) : std::filesystem::canonical(path, ignored).string();
}

void StampModel(const std::string& path, const std::string& config_path, FileStamps& stamps) {
  const absl::StatusOr<graph::OnnxModel> model = graph::ReadModel(path);
  if (!model.ok()) return;
  for (const auto& file : model->files) stamps[file->path()] = StampOf(*file);
  // A config is stamped by its settings and not by its file, since deployment tools often rewrite a
  // config without changing it.
  const absl::StatusOr<ModelConfig> config =
      config_path.empty() ? FindModelConfig(*model->files.front()) : ReadModelConfig(config_path);
  if (config.ok()) stamps["the config of " + path] = FormatModelConfig(*config);
}

}  // namespace

FileStamps StampFiles(const std::string& path, const std::string& config_path) {
  FileStamps stamps;
  StampPath(path, stamps);
  if (!IsPipelineFile(path)) {
    StampModel(path, config_path, stamps);
    return stamps;
  }
  const absl::StatusOr<sched::PipelineSpec> spec = sched::ReadPipelineFile(path, {});
  if (!spec.ok()) return stamps;
  for (const sched::StageSpec& stage : spec->stages) {
    if (stage.loader.empty()) {
      StampModel(stage.model, config_path, stamps);
    } else {
      StampPath(stage.loader, stamps);
      StampPath(stage.model, stamps);
    }
  }
  return stamps;
}

absl::Status CheckSameFiles(const FileStamps& in_service, const FileStamps& now) {
  const auto [old, fresh] = std::ranges::mismatch(in_service, now);
  if (old == in_service.end() && fresh == now.end()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      (old == in_service.end() ? fresh : old)->first,
      " has changed since the model was loaded; call load to deploy what is there now"));
}

}  // namespace larder::serve
