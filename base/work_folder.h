// A temporary folder for the files that a command generates.

#ifndef LARDER_BASE_WORK_FOLDER_H_
#define LARDER_BASE_WORK_FOLDER_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace larder {

// A new folder that is removed, with its contents, on destruction.
class WorkFolder {
 public:
  // Creates the folder inside `parent`, which is made if it is missing. An empty `parent` means
  // $TMPDIR, or else /tmp.
  static absl::StatusOr<WorkFolder> Create(std::string parent = "");

  WorkFolder(WorkFolder&& other) noexcept
      : path_(std::move(other.path_)), keep_(std::exchange(other.keep_, true)) {}
  WorkFolder& operator=(WorkFolder&&) = delete;
  ~WorkFolder();

  const std::string& path() const { return path_; }
  std::string PathOf(std::string_view name) const;

  // Keeps the destructor from removing the folder.
  void Keep() { keep_ = true; }

 private:
  explicit WorkFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
  bool keep_ = false;
};

}  // namespace larder

#endif  // LARDER_BASE_WORK_FOLDER_H_
