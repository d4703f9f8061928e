#include "ps/store/generation.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {

absl::Status ValidateNamespace(std::string_view space) {
  constexpr size_t kMaxLength = 64;
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (!space.empty() && space.size() <= kMaxLength && space.front() != '.' &&
      std::ranges::all_of(space, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", absl::CEscape(space), "' is no namespace: use up to ", kMaxLength,
                   " letters, digits, '_', '-' and '.', and do not start with '.'"));
}

absl::Status GenerationSpec::Validate() const {
  LARDER_RETURN_IF_ERROR(ValidateNamespace(space));
  std::set<std::string_view> names;
  for (const TableSchema& table : tables) {
    LARDER_RETURN_IF_ERROR(table.Validate());
    if (!names.insert(table.name).second) {
      return absl::InvalidArgumentError(absl::StrCat("two tables are named '", table.name, "'"));
    }
  }
  return absl::OkStatus();
}

std::string Generation::name() const { return absl::StrCat(spec.space, "/", number); }

}  // namespace larder::ps
