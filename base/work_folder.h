// A place for a command's generated files.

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
  // Inside `parent`, which is made if it is missing; if that is empty, inside $TMPDIR or /tmp.
  static absl::StatusOr<WorkFolder> Create(std::string parent = "");

  WorkFolder(WorkFolder&& other) noexcept
      : path_(std::move(other.path_)), keep_(std::exchange(other.keep_, true)) {}
  WorkFolder& operator=(WorkFolder&&) = delete;
  ~WorkFolder();

  const std::string& path() const { return path_; }
  std::string PathOf(std::string_view name) const;

  // Leaves the folder in place.
  void Keep() { keep_ = true; }

 private:
  explicit WorkFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
  bool keep_ = false;
};

}  // namespace larder

#endif  // LARDER_BASE_WORK_FOLDER_H_
