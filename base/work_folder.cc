#include "base/work_folder.h"

#include <ftw.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"

namespace larder {

absl::StatusOr<WorkFolder> WorkFolder::Create(std::string parent) {
  if (parent.empty()) {
    const char* const temporary = std::getenv("TMPDIR");
    parent = temporary == nullptr || *temporary == '\0' ? "/tmp" : temporary;
  }
  std::string path = parent + "/larder-XXXXXX";
  LARDER_RETURN_IF_ERROR(MakeFolder(parent, {.durable = false}));
  if (mkdtemp(path.data()) == nullptr) return FileErrorFromErrno(parent, "create a folder");
  return WorkFolder(std::move(path));
}

WorkFolder::~WorkFolder() {
  if (keep_) return;
  const auto remove = [](const char* path, const struct stat*, int, FTW*) {
    return std::remove(path);
  };
  constexpr int kMaxOpenFolders = 8;
  nftw(path_.c_str(), remove, kMaxOpenFolders, FTW_DEPTH | FTW_PHYS);
}

std::string WorkFolder::PathOf(std::string_view name) const {
  return absl::StrCat(path_, "/", name);
}

}  // namespace larder
