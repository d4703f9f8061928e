#include "flow/serve/repository/version_pin.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flow/io/formats/json/json_text.h"
#include "flow/model/service/model_paths.h"
#include "flow/serve/protocol/json.h"

namespace larder::serve {

absl::StatusOr<VersionPin> ParseVersionPin(std::string_view text, const VersionSet& on_disk) {
  const absl::Status damaged = absl::InvalidArgumentError(
      R"(is not like {"format": 2, "version": "1", "rolled_back": ["2"]})");
  const absl::StatusOr<JsonDocument> json = ParseJson(text);
  const Json* const format = json.ok() ? json->root.Find("format") : nullptr;
  if (format == nullptr) return damaged;
  VersionPin pin;
  if (const Json* const version = json->root.Find("version")) {
    if (!IsVersion(version->text)) return damaged;
    pin.version = version->text;
  }
  if (format->text == "1" && !pin.version.empty()) {
    pin.rolled_back.insert(on_disk.upper_bound(pin.version), on_disk.end());
    return pin;
  }
  const Json* const rolled_back = json->root.Find("rolled_back");
  if (format->text != "2" || rolled_back == nullptr || rolled_back->kind != Json::Kind::kArray)
    return damaged;
  for (const Json& version : rolled_back->children) {
    if (!IsVersion(version.text)) return damaged;
    pin.rolled_back.emplace(version.text);
  }
  return pin;
}

std::string FormatVersionPin(const VersionPin& pin) {
  std::string text = R"({"format": 2, )";
  if (!pin.version.empty()) absl::StrAppend(&text, R"("version": )", JsonString(pin.version), ", ");
  const auto quote = [](std::string* out, const std::string& version) {
    *out += JsonString(version);
  };
  return absl::StrCat(text, R"("rolled_back": [)", absl::StrJoin(pin.rolled_back, ", ", quote),
                      "]}\n");
}

}  // namespace larder::serve
