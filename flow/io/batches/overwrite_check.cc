#include "flow/io/batches/overwrite_check.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "flow/io/formats/text_output.h"

namespace larder {
namespace {

// Identifies a file by its device and inode. A file that does not exist yet is identified by the
// device and inode of its folder, and its name.
using Identity = std::tuple<dev_t, ino_t, std::string>;

std::optional<Identity> IdentityOf(const std::string& path) {
  if (path.empty()) return std::nullopt;
  struct stat info{};
  if (stat(path.c_str(), &info) == 0) return Identity(info.st_dev, info.st_ino, "");
  const size_t name = path.rfind('/') + 1;
  if (stat((path.substr(0, name) + ".").c_str(), &info) != 0) return std::nullopt;
  return Identity(info.st_dev, info.st_ino, path.substr(name));
}

// The files that this process has opened. Inherited descriptors are left out; unlike Larder's own
// descriptors, they lack FD_CLOEXEC.
std::set<Identity> OpenedFiles() {
  std::set<Identity> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
  if (folder == nullptr) return files;
  while (const dirent* entry = readdir(folder.get())) {
    int fd = 0;
    struct stat info{};
    if (absl::SimpleAtoi(entry->d_name, &fd) && fcntl(fd, F_GETFD) == FD_CLOEXEC &&
        fstat(fd, &info) == 0) {
      files.emplace(info.st_dev, info.st_ino, "");
    }
  }
  return files;
}

}  // namespace

absl::Status CheckOverwritesNothing(const std::vector<std::string>& written,
                                    const std::vector<std::string>& read) {
  std::set<Identity> inputs = OpenedFiles();
  for (const std::string& path : read) {
    if (const std::optional<Identity> file = IdentityOf(path)) inputs.insert(*file);
  }
  std::set<Identity> outputs;
  for (const std::string& path : written) {
    const std::optional<Identity> file = IdentityOf(path);
    if (!file.has_value() || IsStream(path)) continue;
    if (inputs.contains(*file)) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ": would overwrite the input, the model or its config; choose another name"));
    }
    if (!outputs.insert(*file).second) {
      return absl::InvalidArgumentError(absl::StrCat(path, ": would be written twice"));
    }
  }
  return absl::OkStatus();
}

}  // namespace larder
