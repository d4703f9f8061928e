// A folder of results that appears whole or not at all.

#ifndef LARDER_BASE_NEW_FOLDER_H_
#define LARDER_BASE_NEW_FOLDER_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/work_folder.h"

namespace larder {

// The files are written into a draft beside the folder, which is removed unless it is committed.
// Not thread-safe.
class NewFolder {
 public:
  // FailedPrecondition if `path` exists and is not an empty folder.
  static absl::StatusOr<NewFolder> Begin(const std::string& path);

  std::string draft() const { return work_.PathOf("draft"); }

  // Renames the draft into place, with the permissions of any empty folder that was there.
  absl::Status Commit();

 private:
  NewFolder(std::string path, WorkFolder work) : path_(std::move(path)), work_(std::move(work)) {}

  std::string path_;
  WorkFolder work_;
};

}  // namespace larder

#endif  // LARDER_BASE_NEW_FOLDER_H_
