// The simulated device's memory, which host code cannot touch. A device address points into a
// mapping without access rights, so dereferencing it faults. The bytes are kept in a separate
// buffer, which the device's own work reaches through SimMemory::Access.

#ifndef LARDER_DEVICE_SIM_MEMORY_H_
#define LARDER_DEVICE_SIM_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "device/context.h"

namespace larder {

// Thread-safe. It outlives its buffers.
class SimMemory {
 public:
  class Access;

  explicit SimMemory(size_t capacity) : capacity_(capacity) {}

  // Fresh bytes read as NaN, or as an integer that is no valid index.
  absl::StatusOr<Buffer> Allocate(size_t size);

  size_t available() const;

  // Whether `address` lies in a live allocation.
  bool Contains(const void* address) const;

 private:
  struct Block {
    uintptr_t address = 0;
    std::shared_ptr<void> reservation;
    Buffer bytes;
  };

  static absl::StatusOr<Block> MakeBlock(size_t size);
  void Free(uintptr_t address);
  // The last live block that starts at or before `address`, or null.
  std::shared_ptr<const Block> BlockBefore(uintptr_t address) const;

  const size_t capacity_;
  mutable std::mutex mutex_;
  size_t used_ = 0;
  std::map<uintptr_t, std::shared_ptr<const Block>> blocks_;
  // Recently freed addresses stay reserved, so that a stale pointer does not point into a new
  // allocation.
  std::deque<std::shared_ptr<void>> quarantine_;
};

// Translates addresses for one piece of work, and keeps their bytes alive until it has ended.
class SimMemory::Access {
 public:
  explicit Access(const SimMemory& memory) : memory_(memory) {}

  // Returns the host memory behind the `size` bytes at a device address, or null if `size` is 0.
  // InvalidArgument unless the bytes are all inside one live allocation.
  absl::StatusOr<std::byte*> Translate(uintptr_t address, size_t size);

  // Replaces `pointer`, the device address of `count` elements, by their host address.
  template <typename T>
  absl::Status Redirect(T*& pointer, size_t count) {
    absl::StatusOr<std::byte*> bytes =
        Translate(reinterpret_cast<uintptr_t>(pointer), count * sizeof(T));
    if (bytes.ok()) pointer = reinterpret_cast<T*>(*bytes);
    return bytes.status();
  }

 private:
  const SimMemory& memory_;
  std::map<uintptr_t, std::shared_ptr<const Block>> held_;
  const Block* last_ = nullptr;
};

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_MEMORY_H_
