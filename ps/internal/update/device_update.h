// An optimizer step on rows in a device's memory, which can be taken back.

#ifndef LARDER_PS_INTERNAL_UPDATE_DEVICE_UPDATE_H_
#define LARDER_PS_INTERNAL_UPDATE_DEVICE_UPDATE_H_

#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/row_kernels.h"
#include "ps/internal/memory.h"

namespace larder::ps {

// A kernel that fails may have changed any of its rows, so they are first copied aside on the
// device. Every call has ended when it returns. Not thread-safe.
class DeviceUpdate {
 public:
  explicit DeviceUpdate(Memory memory)
      : memory_(memory), host_(memory.host_side()), device_(memory) {}

  // Uploads the tasks' lists of addresses and their gradients, which are on the host, and copies
  // their rows aside. Changes no row.
  absl::Status Prepare(Stream& stream, absl::Span<const UpdateTask> tasks);
  absl::Status Run(Stream& stream);
  // Puts the rows back as they were. A failed call can be repeated.
  absl::Status Undo(Stream& stream);

 private:
  // The rows of neighbouring tasks with records of one size.
  struct Backup {
    RowList rows;
    size_t record_size = 0;
    std::byte* packed = nullptr;
  };

  const Memory memory_;
  Scratch host_;    // All lists, and then each task's gradients.
  Scratch device_;  // The same, and then the backups.
  std::vector<UpdateTask> tasks_;
  std::vector<Backup> backups_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_UPDATE_DEVICE_UPDATE_H_
