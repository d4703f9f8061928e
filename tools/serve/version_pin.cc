#include "tools/serve/version_pin.h"

#include <unistd.h>

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/status.h"
#include "tools/formats/json_record.h"
#include "tools/serve/protocol/json.h"

namespace larder::serve {

absl::StatusOr<std::string> ReadVersionPin(const std::string& path) {
  constexpr size_t kMaxBytes = 4096;
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxBytes);
  if (absl::IsNotFound(text.status())) return "";
  LARDER_RETURN_IF_ERROR(text.status());
  const absl::StatusOr<Json> pin = ParseJson(*text);
  const Json* const format = pin.ok() ? pin->Find("format") : nullptr;
  const Json* const version = pin.ok() ? pin->Find("version") : nullptr;
  if (format == nullptr || format->text != "1" || version == nullptr || version->text.empty()) {
    return absl::InvalidArgumentError(path + R"(: is not like {"format": 1, "version": "2"})");
  }
  return version->text;
}

absl::Status WriteVersionPin(const std::string& path, const std::string& version) {
  if (const auto old = ReadVersionPin(path); old.ok() && *old == version) return absl::OkStatus();
  if (version.empty()) {
    return unlink(path.c_str()) == 0 ? absl::OkStatus() : FileErrorFromErrno(path, "remove");
  }
  return WriteFileAtomically(
      path, absl::StrCat(R"({"format": 1, "version": )", JsonString(version), "}\n"));
}

}  // namespace larder::serve
