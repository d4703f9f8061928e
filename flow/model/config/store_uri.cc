#include "flow/model/config/store_uri.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace larder {
namespace {

constexpr std::string_view kOnDisk = "rocksdb:";

std::string UsualSpelling(std::string_view uri) {
  // Each of Valkey's schemes, such as "valkeys+sentinel://", has a twin that starts with "redis".
  if (absl::ConsumePrefix(&uri, "redis")) return absl::StrCat("valkey", uri);
  if (!absl::ConsumePrefix(&uri, kOnDisk)) return std::string(uri);
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(uri, ignored), ignored) / "";
}

}  // namespace

std::string ResolveStoreUri(std::string_view uri, const std::string& folder) {
  if (uri == kOnDisk || !absl::ConsumePrefix(&uri, kOnDisk)) return std::string(uri);
  return absl::StrCat(kOnDisk, (std::filesystem::path(folder) / uri).string());
}

bool IsSameStore(std::string_view a, std::string_view b) {
  return a == b || UsualSpelling(a) == UsualSpelling(b);
}

}  // namespace larder
