#include "ps/store/generation.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {

absl::Status ValidateNamespace(std::string_view store_namespace) {
  constexpr size_t kMaxLength = 64;
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (!store_namespace.empty() && store_namespace.size() <= kMaxLength &&
      store_namespace.front() != '.' && std::ranges::all_of(store_namespace, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", absl::CEscape(store_namespace), "' is no namespace: use up to ", kMaxLength,
                   " letters, digits, '_', '-' and '.', and do not start with '.'"));
}

absl::Status GenerationSpec::Validate() const {
  LARDER_RETURN_IF_ERROR(ValidateNamespace(store_namespace));
  std::set<std::string_view> names;
  for (const TableSchema& table : tables) {
    LARDER_RETURN_IF_ERROR(table.Validate());
    if (!names.insert(table.name).second) {
      return absl::InvalidArgumentError(absl::StrCat("two tables are named '", table.name, "'"));
    }
  }
  return absl::OkStatus();
}

std::optional<size_t> GenerationSpec::PositionOf(std::string_view table) const {
  const auto found = std::ranges::find(tables, table, &TableSchema::name);
  if (found == tables.end()) return std::nullopt;
  return found - tables.begin();
}

std::string_view GenerationSpec::Note(std::string_view key) const {
  const auto found = notes.find(key);
  if (found == notes.end()) return "";
  return found->second;
}

std::string Generation::name() const { return absl::StrCat(spec.store_namespace, "/", number); }

bool HaveSameTableNames(const GenerationSpec& a, const GenerationSpec& b) {
  return std::ranges::is_permutation(a.tables, b.tables, {}, &TableSchema::name,
                                     &TableSchema::name);
}

}  // namespace larder::ps
