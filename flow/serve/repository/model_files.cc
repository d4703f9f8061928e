#include "flow/serve/repository/model_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/model/service/model_paths.h"

namespace larder::serve {
namespace {

constexpr char kNameRule[] = "a name is printable, has no slash and does not start with a dot";

// A valid name cannot lead out of the repository's folder, and is fit for a URL or a metric's
// label.
bool IsModelName(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && !absl::StrContains(name, '/') &&
         Printable(name) == name;
}

absl::StatusOr<std::vector<std::string>> Subfolders(const std::string& path,
                                                    bool (*is_wanted)(std::string_view)) {
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(path));
  std::erase_if(names, [&](const std::string& name) {
    return !is_wanted(name) || !IsFolder(absl::StrCat(path, "/", name));
  });
  return names;
}

}  // namespace

ModelFiles ModelFiles::InFolder(std::string folder, bool for_one_model) {
  return {std::move(folder), "", for_one_model};
}

absl::StatusOr<ModelFiles> ModelFiles::Single(std::string name, std::string path) {
  if (!IsModelName(name)) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(name), ": ", kNameRule));
  }
  return ModelFiles(std::move(path), std::move(name), /*for_one_model=*/false);
}

absl::StatusOr<std::vector<std::string>> ModelFiles::Names() const {
  if (is_single()) return std::vector{single_name_};
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> names, Subfolders(path_, IsModelName));
  std::erase(names, "lost+found");  // At the root of a volume.
  std::ranges::sort(names);
  return names;
}

absl::Status ModelFiles::CheckModelCount() const {
  if (!for_one_model_) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, Names());
  if (names.size() <= 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      path_ +
      ": one --generation or --config cannot serve several models; give each its own larder.txtpb");
}

absl::StatusOr<VersionSet> ModelFiles::Versions(const std::string& name) const {
  const auto no_model = [&](std::string_view cause) {
    return absl::NotFoundError(absl::StrCat("there is no model ", Quoted(name), ": ", cause));
  };
  if (!IsModelName(name)) return no_model(kNameRule);
  if (is_single()) {
    if (name == single_name_) return VersionSet{"1"};
    return no_model("this server has only " + Quoted(single_name_));
  }
  const absl::StatusOr<std::vector<std::string>> versions =
      Subfolders(absl::StrCat(path_, "/", name), IsVersion);
  if (!versions.ok()) return no_model(versions.status().message());
  if (versions->empty()) return no_model("its folder has no version, such as 1/model.onnx");
  return VersionSet(versions->begin(), versions->end());
}

std::string ModelFiles::PathOf(const std::string& name, const std::string& version,
                               const std::string& onnx_name) const {
  if (is_single()) return path_;
  const std::string folder = absl::StrCat(path_, "/", name, "/", version, "/");

  // A dangling link counts as a pipeline file, so the load fails. Falling back to model.onnx would
  // silently serve the model without the pipeline's settings.
  struct stat info;
  for (const std::string_view extension : kPipelineExtensions) {
    std::string pipeline = absl::StrCat(folder, kPipelineStem, extension);
    if (lstat(pipeline.c_str(), &info) == 0) return pipeline;
  }
  const std::string onnx = folder + (onnx_name.empty() ? kOnnxFileName : onnx_name);
  return IsFolder(onnx) ? absl::StrCat(onnx, "/", kOnnxFileName) : onnx;
}

std::string ModelFiles::PinPathOf(const std::string& name) const {
  return absl::StrCat(path_, "/", name, "/pinned_version.json");
}

std::string ModelFiles::TritonConfigPathOf(const std::string& name) const {
  return absl::StrCat(path_, "/", name, "/config.pbtxt");
}

}  // namespace larder::serve
