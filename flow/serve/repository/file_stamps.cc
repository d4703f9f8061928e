#include "flow/serve/repository/file_stamps.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"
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
  stamps.by_name[path] =
      file.ok() ? StampOf(*file) : std::filesystem::canonical(path, ignored).string();
}

void StampModel(const std::string& path, const std::string& config_path, FileStamps& stamps) {
  const absl::StatusOr<graph::OnnxModel> model = graph::ReadModel(path);
  if (!model.ok()) return;
  for (const auto& file : model->files) stamps.by_name[file->path()] = StampOf(*file);
  stamps.open_files.insert(stamps.open_files.end(), model->files.begin(), model->files.end());
  // A config is stamped by its settings and not by its file, since deployment tools often rewrite a
  // config without changing it.
  const absl::StatusOr<ModelConfig> config =
      config_path.empty() ? FindModelConfig(*model->files.front()) : ReadModelConfig(config_path);
  if (config.ok()) stamps.by_name["the config of " + path] = FormatModelConfig(*config);
}

}  // namespace

void FileStamps::Add(const FileStamps& other) {
  by_name.insert(other.by_name.begin(), other.by_name.end());
  open_files.insert(open_files.end(), other.open_files.begin(), other.open_files.end());
}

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
  const auto [old, fresh] = std::ranges::mismatch(in_service.by_name, now.by_name);
  if (old == in_service.by_name.end() && fresh == now.by_name.end()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      (old == in_service.by_name.end() ? fresh : old)->first,
      " has changed since the model was loaded; call load to deploy what is there now"));
}

absl::Status CheckNotOverwritten(const FileStamps& stamps) {
  for (const auto& file : stamps.open_files) LARDER_RETURN_IF_ERROR(file->CheckUnmodified());
  return absl::OkStatus();
}

}  // namespace larder::serve
