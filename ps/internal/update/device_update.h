// Runs an optimizer step on rows in a device's memory, and keeps a backup of the rows so that a
// failed step can be undone.

#ifndef LARDER_PS_INTERNAL_UPDATE_DEVICE_UPDATE_H_
#define LARDER_PS_INTERNAL_UPDATE_DEVICE_UPDATE_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/row_kernels.h"
#include "ps/internal/tier_memory.h"

namespace larder::ps {

// A kernel that fails may have changed any of its rows, so the rows are first copied to a backup on
// the device. Every call waits for its work on the device to finish. Not thread-safe.
class DeviceUpdate {
 public:
  explicit DeviceUpdate(TierMemory memory)
      : memory_(memory), host_(memory.host_side()), device_(memory) {}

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

  const TierMemory memory_;
  ScratchSpace host_;    // All address lists, and then each task's gradients.
  ScratchSpace device_;  // A copy of `host_`, and then the backups.
  std::vector<UpdateTask> tasks_;
  std::vector<Backup> backups_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_UPDATE_DEVICE_UPDATE_H_
