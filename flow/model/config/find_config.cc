#include "flow/model/config/find_config.h"

#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/links.h"
#include "flow/model/config/store_uri.h"

namespace larder {
namespace {

// Configs in different folders spell the relative path of one store differently.
bool MeanTheSame(const ModelConfig& a, ModelConfig b) {
  const auto respell = [](const StorePlace& like, StorePlace& place) {
    if (IsSameStore(like.store, place.store)) place.store = like.store;
  };
  respell(a.place, b.place);
  for (size_t i = 0; i < a.tables.size() && i < b.tables.size(); ++i)
    respell(a.tables[i].place, b.tables[i].place);
  return a == b;
}

}  // namespace

std::vector<std::string> ConfigPathsOf(const std::string& model_path) {
  return PathsBeside(model_path, kConfigFileName);
}

absl::StatusOr<ModelConfig> FindModelConfig(const File& model) {
  const std::vector<std::string> paths = FilesBeside(model.path(), kConfigFileName);
  std::vector<ModelConfig> configs;
  for (const std::string& path : paths) {
    LARDER_ASSIGN_OR_RETURN(configs.emplace_back(), ReadModelConfig(path));
    if (MeanTheSame(configs.front(), configs.back())) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "the model is reached through a link and has two configs that differ, ", paths.front(),
        " and ", path, "; remove one, name one (--config), or make the link a hard link"));
  }
  LARDER_RETURN_IF_ERROR(CheckLinksStillLeadTo(model));
  return configs.empty() ? ModelConfig() : std::move(configs.front());
}

}  // namespace larder
