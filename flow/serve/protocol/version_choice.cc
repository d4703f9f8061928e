#include "flow/serve/protocol/version_choice.h"

#include <cstdint>
#include <string_view>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/json.h"

namespace larder::serve {
namespace {

// Null unless `json` has that member and no other.
const Json* Only(const Json* json, std::string_view member) {
  return json != nullptr && json->children.size() == 1 ? json->Find(member) : nullptr;
}

absl::StatusOr<std::string> VersionInConfig(std::string_view text) {
  LARDER_ASSIGN_OR_RETURN(const JsonDocument document, ParseJson(text));
  const Json& config = document.root;
  const Json* const policy = Only(&config, "version_policy");
  const Json* const count = Only(Only(policy, "latest"), "num_versions");
  if (config.children.empty() || (count != nullptr && count->text == "1")) return "";
  const Json* const versions = Only(Only(policy, "specific"), "versions");
  if (versions != nullptr && versions->children.size() == 1 &&
      !versions->children[0].text.empty()) {
    return std::string(versions->children[0].text);
  }
  return absl::InvalidArgumentError(
      R"('config' may only choose one version, as {"version_policy": {"specific": {"versions": )"
      "[2]}}} does; other settings belong in pipeline.txtpb");
}

}  // namespace

absl::StatusOr<std::string> ChosenVersion(const Parameters& parameters) {
  for (const auto& [name, value] : parameters) {
    if (name != "version" && name != "config") {
      return absl::InvalidArgumentError(
          absl::StrCat("a load takes the parameter 'version' or 'config', not ", Quoted(name)));
    }
  }
  if (parameters.empty()) return "";
  if (parameters.size() > 1) {
    return absl::InvalidArgumentError("a load takes 'version' or 'config', not both");
  }
  const auto& [name, value] = *parameters.begin();
  if (name == "version" && std::holds_alternative<int64_t>(value)) {
    return absl::StrCat(std::get<int64_t>(value));
  }
  LARDER_ASSIGN_OR_RETURN(const std::string* const text,
                          FindParameter<std::string>(parameters, name));
  if (name == "config") return VersionInConfig(*text);
  if (text->empty()) return absl::InvalidArgumentError("the parameter 'version' is empty");
  return *text;
}

}  // namespace larder::serve
