// A test helper that creates symbolic links in a temporary folder.

#ifndef LARDER_FLOW_TESTING_LINK_H_
#define LARDER_FLOW_TESTING_LINK_H_

#include <filesystem>
#include <string>

#include "base/testing/temp_folder.h"

namespace larder {

// Makes or repoints the link `name`, creating parent folders, and returns its path. A relative
// `target` starts from the link's own folder.
inline std::string Link(const TempFolder& folder, const std::string& name,
                        const std::string& target) {
  const std::filesystem::path link = folder.PathOf(name);
  std::filesystem::create_directories(link.parent_path());
  std::filesystem::remove(link);
  std::filesystem::create_symlink(target, link);
  return link;
}

}  // namespace larder

#endif  // LARDER_FLOW_TESTING_LINK_H_
