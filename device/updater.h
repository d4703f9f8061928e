// Runs an optimizer step on rows in a device's memory, and keeps a backup of the rows so that a
// failed step can be undone.

#ifndef LARDER_DEVICE_UPDATER_H_
#define LARDER_DEVICE_UPDATER_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/arena.h"
#include "device/context.h"
#include "device/row_kernels.h"

namespace larder {

// A kernel that fails may have changed any of its rows, so the rows are first copied to a backup on
// the device. Every call waits for its work on the device to finish. Not thread-safe.
class Updater {
 public:
  // The context and the kernels must outlive the updater, and the context must be current in each
  // call.
  Updater(Context& context, RowKernels& kernels)
      : kernels_(kernels), host_(context, Arena::Side::kHost), device_(context) {}

  // Uploads the tasks' address lists and gradients from the host, and backs up the tasks' rows.
  // Changes no row.
  absl::Status Prepare(Stream& stream, absl::Span<const UpdateTask> tasks);
  absl::Status Run(Stream& stream);
  // Puts the rows back as they were. A failed call can be repeated.
  absl::Status Undo(Stream& stream);

 private:
  // The saved rows of consecutive tasks whose records have the same size.
  struct Backup {
    RowList rows;
    size_t record_size = 0;
    std::byte* packed = nullptr;
  };

  RowKernels& kernels_;
  Arena host_;    // All address lists, and then each task's gradients.
  Arena device_;  // A copy of `host_`, and then the backups.
  std::vector<UpdateTask> tasks_;
  std::vector<Backup> backups_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_UPDATER_H_
