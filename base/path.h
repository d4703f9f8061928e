// Splits paths into folder, file name and extension, and asks the file system what a path refers
// to.

#ifndef LARDER_BASE_PATH_H_
#define LARDER_BASE_PATH_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace larder {

// The folder of `path`, with its final slash. Empty if the path has no slash.
std::string FolderOf(std::string_view path);

// What follows the last slash.
std::string FileNameOf(std::string_view path);

// The file name's extension in lower case, without its dot. Empty if there is none.
std::string ExtensionOf(std::string_view path);

// These follow symbolic links.
bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
absl::StatusOr<std::string> RealPath(const std::string& path);

}  // namespace larder

#endif  // LARDER_BASE_PATH_H_
