// A caching allocator for a GPU's device memory or for pinned host memory. Freeing either kind
// through the driver waits for the whole GPU, so the pool keeps freed blocks for reuse.

#ifndef LARDER_DEVICE_CUDA_MEMORY_POOL_H_
#define LARDER_DEVICE_CUDA_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "device/context.h"
#include "device/cuda/driver.h"

namespace larder::cuda {

// Thread-safe. The pool must outlive its buffers, and `gpu` must outlive the pool.
class MemoryPool {
 public:
  enum class Kind : uint8_t { kDevice, kPinned };

  // The alignment that the driver guarantees for every allocation.
  static constexpr size_t kAlignment = 256;

  MemoryPool(const Gpu& gpu, Kind kind, size_t max_kept_bytes);
  ~MemoryPool() { FreeOldest(0); }

  // Reuses a kept block if it is at most an eighth larger than `size`. Frees all kept blocks and
  // tries again before it fails with ResourceExhausted.
  absl::StatusOr<Buffer> Allocate(size_t size);

  size_t kept_bytes() const;

 private:
  struct Block {
    std::byte* data = nullptr;
    size_t size = 0;
  };

  // Removes and returns the kept block that fits best. The result's data is null if no block fits.
  Block TakeKept(size_t size);
  absl::Status AllocateNew(Block& block) const;
  void Release(Block block);
  void FreeOldest(size_t bytes_to_keep);
  void Free(Block block) const;

  const Gpu& gpu_;
  const Kind kind_;
  const size_t capacity_;
  const size_t max_kept_bytes_;

  mutable std::mutex mutex_;
  std::vector<Block> kept_;  // The oldest first.
  size_t kept_bytes_ = 0;
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_MEMORY_POOL_H_
