#include "cache/compile/explain.h"

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cache/compile/entry.h"

namespace larder::compile_cache_internal {
namespace {

constexpr size_t kMaxEntriesCompared = 256;
constexpr size_t kMaxDifferencesShown = 8;
constexpr size_t kKeyDigitsShown = 12;

std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::vector<std::string> Differences(const CompileKey::Parts& stored,
                                     const CompileKey::Parts& wanted) {
  std::vector<std::string> differences;
  for (const auto& [name, part] : wanted) {
    const auto old = stored.find(name);
    if (old == stored.end()) {
      differences.push_back(absl::StrCat(Quote(name), " is new"));
    } else if (old->second.digest != part.digest) {
      differences.push_back(old->second.preview == part.preview
                                ? absl::StrCat(Quote(name), " changed")
                                : absl::StrCat(Quote(name), " was ", Quote(old->second.preview),
                                               " and is ", Quote(part.preview)));
    }
  }
  for (const auto& [name, part] : stored) {
    if (!wanted.contains(name)) differences.push_back(absl::StrCat(Quote(name), " is gone"));
  }
  return differences;
}

struct ComparedEntry {
  std::string key;
  std::string label;
  std::vector<std::string> differences;
};

std::string Describe(ComparedEntry nearest) {
  std::vector<std::string>& differences = nearest.differences;
  if (differences.size() > kMaxDifferencesShown) {
    const size_t hidden = differences.size() - kMaxDifferencesShown;
    differences.resize(kMaxDifferencesShown);
    differences.push_back(absl::StrCat("and ", hidden, " more"));
  }
  return absl::StrCat("the nearest entry is ", nearest.key.substr(0, kKeyDigitsShown),
                      nearest.label.empty() ? "" : absl::StrCat(" (", Quote(nearest.label), ")"),
                      ": ", absl::StrJoin(differences, "; "));
}

}  // namespace

std::string ExplainAbsence(const Folder& folder, const CompileKey& key) {
  absl::StatusOr<FolderContents> contents = folder.Scan();
  if (!contents.ok()) return std::string(contents.status().message());
  if (contents->entries.size() > kMaxEntriesCompared) contents->entries.resize(kMaxEntriesCompared);

  std::optional<ComparedEntry> nearest;
  for (const FolderFile& file : contents->entries) {
    const absl::StatusOr<Entry> entry = folder.Read(file.key);
    if (!entry.ok()) continue;
    std::vector<std::string> differences = Differences(entry->key.parts(), key.parts());
    if (differences.empty()) continue;  // Another process has just written it.
    if (!nearest || differences.size() < nearest->differences.size()) {
      nearest = {.key = file.key, .label = entry->label, .differences = std::move(differences)};
    }
  }
  return nearest ? Describe(*std::move(nearest)) : "the cache has no entries";
}

}  // namespace larder::compile_cache_internal
