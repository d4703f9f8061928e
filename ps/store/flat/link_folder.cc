#include "ps/store/flat/link_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"

namespace larder::ps {
namespace {

absl::Status CopyDurably(const std::string& from, const std::string& to) {
  LARDER_ASSIGN_OR_RETURN(const File source, File::Open(from));
  LARDER_ASSIGN_OR_RETURN(AtomicFile copy, AtomicFile::Create(to));
  for (std::string block; copy.size() < source.size();) {
    block.resize(std::min<int64_t>(source.size() - copy.size(), 1 << 20));
    LARDER_RETURN_IF_ERROR(source.ReadAt(copy.size(), block.size(), block.data()));
    LARDER_RETURN_IF_ERROR(copy.Append(block));
  }
  return copy.Commit();
}

}  // namespace

absl::Status LinkFolder(const std::string& from, const std::string& to) {
  const std::string temporary = absl::StrCat(to, kTemporarySuffix);
  LARDER_RETURN_IF_ERROR(RemovePath(temporary));
  LARDER_RETURN_IF_ERROR(MakeFolder(temporary, {.durable = false}));
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(from));
  for (const std::string& name : names) {
    const std::string source = absl::StrCat(from, "/", name);
    const std::string target = absl::StrCat(temporary, "/", name);
    if (link(source.c_str(), target.c_str()) == 0) continue;
    // Some file systems have no hard links.
    if (errno != EPERM && errno != EOPNOTSUPP && errno != EXDEV)
      return FileErrorFromErrno(target, "link");
    LARDER_RETURN_IF_ERROR(CopyDurably(source, target));
  }
  LARDER_RETURN_IF_ERROR(SyncFolder(temporary));
  return RenameFolder(temporary, to);
}

}  // namespace larder::ps
