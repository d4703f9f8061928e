// Lays out a folder that any number of TrainableTables share. Each of them writes to a *run*:
//
//   run-ID/                  locked while it is in use
//     working-N/             the current tables, as flat files (ps/store/flat/flat_tables.h)
//     checkpoint-ID/         hard links to the working files at some time, and a manifest
//
// IDs are random, so a checkpoint's name, "run-ID/checkpoint-ID", never comes to mean other rows. A
// run's folders share files, to which only the holder of the lock may append. Working folders do
// not outlive that lock: whoever next starts a run removes those that a crash left, and the runs
// that have no checkpoint.

#ifndef LARDER_PS_TRAINABLE_RUN_FOLDER_H_
#define LARDER_PS_TRAINABLE_RUN_FOLDER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/work_folder.h"

namespace larder::ps {

// Holds a run's lock. Not thread-safe.
class RunFolder {
 public:
  // Starts a run in `folder`, or in a temporary folder if that is empty.
  static absl::StatusOr<std::shared_ptr<RunFolder>> Create(const std::string& folder);
  // Continues the run that made a checkpoint. Aborted while that run is in use.
  static absl::StatusOr<std::shared_ptr<RunFolder>> Continue(const std::string& folder,
                                                             std::string_view checkpoint);

  ~RunFolder();

  // Removes what crashes left in the folder's other runs, which it locks for a moment. Create does
  // so by itself. Continue does not, since other workers may be about to continue those runs.
  static absl::Status TidyUnused(const std::string& folder);

  bool Made(std::string_view checkpoint) const;
  // Returns a path that is not in use.
  std::string NewWorkingPath();
  // Takes a durable snapshot of a flushed working folder, and returns the checkpoint's name.
  absl::StatusOr<std::string> AddCheckpoint(const std::string& working_path) const;

 private:
  RunFolder(std::string path, FileDescriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  const std::string path_;
  const FileDescriptor lock_;
  std::optional<WorkFolder> temporary_;
  int64_t working_folders_ = 0;
};

bool IsCheckpointName(std::string_view name);
absl::StatusOr<std::vector<std::string>> ListCheckpoints(const std::string& folder);
// Open tables that were loaded from the checkpoint are not affected.
absl::Status RemoveCheckpoint(const std::string& folder, std::string_view name);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_RUN_FOLDER_H_
