// The folder in which servers keep their models' hot ids from one run to the next, as one file for
// each model's name. docs/reference/serving.md describes it under "Warm starts".

#ifndef LARDER_FLOW_SERVE_REPOSITORY_HOT_ID_FILES_H_
#define LARDER_FLOW_SERVE_REPOSITORY_HOT_ID_FILES_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/model/hot_ids/hot_ids.h"

namespace larder::serve {

// Holds only the folder's path. Thread-safe, and safe while other processes use the folder: of two
// saves of one model at the same moment, one wins whole.
class HotIdFiles {
 public:
  // Older files are not read, and are removed.
  static constexpr std::chrono::days kMaxAge{30};
  static constexpr int64_t kMaxFolderBytes = int64_t{2} << 30;

  // With an empty `folder`, nothing is saved and nothing is found.
  explicit HotIdFiles(std::string folder) : folder_(std::move(folder)) {}

  bool is_on() const { return !folder_.empty(); }

  // NotFound if the model has no file, or one older than kMaxAge. Otherwise fails as HotIds::Load
  // does. `model` must be a valid model name, here and below.
  absl::StatusOr<HotIds> Load(const std::string& model) const;

  // Tops up `ids` from the model's file, and replaces the file. Makes the folder, private to the
  // user, if it is missing, and prunes it.
  absl::Status Save(const std::string& model, HotIds ids) const;

  // Removes the files that are too old, and then the oldest until the rest fit in kMaxFolderBytes.
  // Leaves alone files with other kinds of name, and files that cannot be removed.
  void Prune() const;

 private:
  std::string PathOf(const std::string& model) const;

  std::string folder_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_HOT_ID_FILES_H_
