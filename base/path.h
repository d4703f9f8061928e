// Parts of paths, and what lies at one.

#ifndef LARDER_BASE_PATH_H_
#define LARDER_BASE_PATH_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace larder {

// With its final slash; empty for a bare name.
std::string FolderOf(std::string_view path);

// What follows the last slash.
std::string FileNameOf(std::string_view path);

// In lower case, without its dot; empty if there is none.
std::string ExtensionOf(std::string_view path);

// These follow symbolic links.
bool Exists(const std::string& path);
bool IsFolder(const std::string& path);
absl::StatusOr<std::string> RealPath(const std::string& path);

}  // namespace larder

#endif  // LARDER_BASE_PATH_H_
