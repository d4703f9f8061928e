#include "flow/serve/repository/hot_id_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/status.h"

namespace larder::serve {
namespace {

constexpr std::string_view kHotIdsSuffix = ".hot_ids";
// Each file counts as at least this size, which limits the number of files.
constexpr int64_t kLeastFileBytes = 64 << 10;

struct SavedFile {
  bool IsStale() const {
    return modified < std::time(nullptr) - std::chrono::seconds(HotIdFiles::kMaxAge).count();
  }

  std::string path;
  int64_t bytes = 0;
  std::time_t modified = 0;
};

std::optional<SavedFile> FindSavedFile(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return SavedFile{path, std::max<int64_t>(info.st_size, kLeastFileBytes), info.st_mtime};
}

// Includes what a writer that died has left behind.
bool NamesHotIds(std::string_view name) {
  return name.ends_with(kHotIdsSuffix) ||
         absl::StrContains(name, absl::StrCat(kHotIdsSuffix, AtomicFile::kTemporaryInfix));
}

}  // namespace

absl::StatusOr<HotIds> HotIdFiles::Load(const std::string& model) const {
  const std::optional<SavedFile> file = is_on() ? FindSavedFile(PathOf(model)) : std::nullopt;
  if (!file || file->IsStale()) return absl::NotFoundError("no recent hot ids were saved");
  return HotIds::Load(file->path);
}

absl::Status HotIdFiles::Save(const std::string& model, HotIds ids) const {
  if (!is_on()) return absl::OkStatus();
  if (const absl::StatusOr<HotIds> saved = Load(model); saved.ok()) ids.TopUpFrom(*saved);
  LARDER_RETURN_IF_ERROR(MakeFolder(folder_, {.mode = 0700, .durable = false}));
  const absl::Status status = ids.Save(PathOf(model));
  Prune();
  return status;
}

void HotIdFiles::Prune() const {
  if (!is_on()) return;
  const absl::StatusOr<std::vector<std::string>> names = ListFolder(folder_);
  if (!names.ok()) return;
  std::vector<SavedFile> files;
  for (const std::string& name : *names) {
    if (!NamesHotIds(name)) continue;
    if (const auto file = FindSavedFile(absl::StrCat(folder_, "/", name))) files.push_back(*file);
  }
  std::ranges::sort(files, std::greater(), &SavedFile::modified);
  int64_t room = kMaxFolderBytes;
  for (const SavedFile& file : files) {
    if (file.IsStale() || file.bytes > room) {
      unlink(file.path.c_str());
    } else {
      room -= file.bytes;
    }
  }
}

std::string HotIdFiles::PathOf(const std::string& model) const {
  return absl::StrCat(folder_, "/", model, kHotIdsSuffix);
}

}  // namespace larder::serve
