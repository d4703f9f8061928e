#include "flow/model/train/result_writer.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <ranges>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/status.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/config/find_config.h"

namespace larder::train {
namespace {

bool NameOneFile(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  return !a.empty() && resolved(a) == resolved(b) && !error;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ResultWriter::FilesOf(const std::string& path) const {
  std::vector<std::string> files = {path, path + ".data"};
  for (const std::string& file : files) {
    LARDER_RETURN_IF_ERROR(source_->CheckIsNotOwnFile(file));
    if (scoring_.has_value()) LARDER_RETURN_IF_ERROR(scoring_->file().CheckIsNotOwnFile(file));
  }
  if (!publisher_.config().has_value()) return files;
  const std::string& config = files.emplace_back(DefaultConfigPath(path));
  std::vector<std::string> read = ConfigPathsOf(source_->original().files.front()->path());
  read.push_back(config_path_);
  if (std::ranges::any_of(read, [&](const auto& each) { return NameOneFile(each, config); })) {
    return absl::InvalidArgumentError(config + ": is the config of the model being trained");
  }
  return files;
}

absl::Status ResultWriter::WriteFiles(const std::string& path,
                                      const std::map<std::string, WeightStream>& weights) {
  // The config is written first, because a model without it would score with the stand-ins.
  if (const std::optional<ModelConfig>& config = publisher_.config(); config.has_value())
    LARDER_RETURN_IF_ERROR(
        WriteFileAtomically(DefaultConfigPath(path), FormatModelConfig(*config)));
  return scoring_.has_value() ? scoring_->Write(path, weights, pool_)
                              : source_->Write(path, weights, pool_);
}

absl::Status ResultWriter::Write(const std::string& path,
                                 const std::map<std::string, WeightStream>& weights,
                                 ChangedRecords changes) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesOf(path));
  if (!publisher_.publishes()) return WriteFiles(path, weights);
  // The new generation records the hashes of the weights that it belongs to, so the model must be
  // written first. Until the generation is published, the model's files wait in a separate folder,
  // where nobody can load them with the parent generation's rows by mistake.
  const std::filesystem::path folder = path + ".unpublished";
  const auto waiting = [&](const std::filesystem::path& file) { return folder / file.filename(); };
  LARDER_RETURN_IF_ERROR(MakeFolder(folder));
  const absl::Cleanup remove = [&] { RemovePath(folder).IgnoreError(); };
  // The folder is made private, since its files may replace private files. Some file systems have
  // no modes, so errors are ignored.
  std::error_code ignored;
  std::filesystem::permissions(
      folder, std::filesystem::perms::group_all | std::filesystem::perms::others_all,
      std::filesystem::perm_options::remove, ignored);
  LARDER_RETURN_IF_ERROR(WriteFiles(waiting(path), weights));
  for (const std::string& file : files)
    LARDER_RETURN_IF_ERROR(CopyPermissions(file, waiting(file)));
  LARDER_ASSIGN_OR_RETURN(WeightsIdentity result, IdentifyModel(waiting(path)));
  result.notes[kModelPathNote] = path;
  LARDER_ASSIGN_OR_RETURN(const graph::OnnxModel trained, graph::ReadModel(waiting(path)));
  LARDER_RETURN_IF_ERROR(publisher_.Publish(std::move(changes), trained, result));
  for (const std::string& file : std::views::reverse(files)) {
    if (std::rename(waiting(file).c_str(), file.c_str()) != 0)
      return FileErrorFromErrno(file, "replace");
  }
  return SyncFolder(folder / "..");
}

}  // namespace larder::train
