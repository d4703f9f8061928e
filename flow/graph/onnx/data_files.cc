#include "flow/graph/onnx/data_files.h"

#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/path.h"
#include "base/sha1.h"
#include "base/status.h"
#include "flow/graph/onnx/skeleton.h"
#include "flow/links.h"

namespace larder::graph {
namespace {

bool ClimbsOut(std::string_view location) {
  int depth = 0;
  for (const std::string_view part : absl::StrSplit(location, '/', absl::SkipEmpty())) {
    depth += part == ".." ? -1 : part == "." ? 0 : 1;
    if (depth < 0) return true;
  }
  return location.starts_with('/');
}

absl::StatusOr<bool> LiesBesideModel(const std::string& path, const std::string& model) {
  LARDER_ASSIGN_OR_RETURN(const std::string data, RealPath(path));
  LARDER_ASSIGN_OR_RETURN(const std::string folder, RealPath(FolderOf(model) + "."));
  LARDER_ASSIGN_OR_RETURN(const std::string real_model, RealPath(model));
  return data.starts_with(folder + "/") || data.starts_with(FolderOf(real_model));
}

}  // namespace

DataFiles::DataFiles(std::shared_ptr<const File> model) : opened_{model} {
  by_location_.emplace(kOwnFile, std::move(model));
}

absl::StatusOr<std::shared_ptr<const File>> DataFiles::Open(const std::string& location) {
  if (const auto found = by_location_.find(location); found != by_location_.end())
    return found->second;
  if (location.empty() || location.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("its external data has no valid location");
  }
  const std::string& model = opened_.front()->path();
  LARDER_ASSIGN_OR_RETURN(const std::string path,
                          ClimbsOut(location) ? location : OnlyFileBeside(model, location));
  const absl::StatusOr<bool> inside = ClimbsOut(location) ? false : LiesBesideModel(path, model);
  LARDER_RETURN_IF_ERROR(Annotate(inside.status(), "external data"));
  if (!*inside) {
    return absl::InvalidArgumentError(
        absl::StrCat("external data path '", location, "' leaves the model's folder"));
  }
  absl::StatusOr<File> file = File::Open(path);
  LARDER_RETURN_IF_ERROR(Annotate(file.status(), "external data"));
  opened_.push_back(std::make_shared<const File>(*std::move(file)));
  return by_location_[location] = opened_.back();
}

absl::Status DataFiles::CheckChecksum(const Weight& weight, std::string_view checksum) {
  const File& file = *weight.file;
  std::string& of_file = checksums_[&file];
  if (of_file.empty()) {
    LARDER_ASSIGN_OR_RETURN(of_file, Sha1Hex(file, 0, file.size()));
  }
  if (absl::EqualsIgnoreCase(checksum, of_file)) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const std::string of_weight,
                          Sha1Hex(file, weight.offset, static_cast<int64_t>(weight.size)));
  if (absl::EqualsIgnoreCase(checksum, of_weight)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("external data: ", file.path(), " has the checksum ",
                                          of_file, ", but the model expects ", checksum));
}

}  // namespace larder::graph
