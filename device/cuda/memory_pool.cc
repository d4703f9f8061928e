#include "device/cuda/memory_pool.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::cuda {
namespace {

// Keeps the search for a block short.
constexpr size_t kMaxKeptBlocks = 1024;

size_t HostMemory() { return static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)); }

}  // namespace

MemoryPool::MemoryPool(const Gpu& gpu, Kind kind, size_t max_kept_bytes)
    : gpu_(gpu),
      kind_(kind),
      capacity_(kind == Kind::kDevice ? gpu.card().memory : HostMemory()),
      max_kept_bytes_(max_kept_bytes) {}

absl::StatusOr<Buffer> MemoryPool::Allocate(size_t size) {
  if (size == 0) return Buffer();  // The driver refuses a size of zero.
  const auto refuse = [&](const absl::Status& cause) {
    return Annotate(cause, absl::StrCat("cannot allocate ", size, " bytes of ",
                                        kind_ == Kind::kDevice ? "GPU" : "pinned", " memory"));
  };
  if (size > capacity_) {
    return refuse(absl::ResourceExhaustedError(absl::StrCat("there are ", capacity_, " in all")));
  }
  Block block = TakeKept(RoundUp(size, kAlignment));
  if (block.data == nullptr) {
    absl::Status status = AllocateNew(block);
    if (absl::IsResourceExhausted(status)) {
      FreeOldest(0);
      status = AllocateNew(block);
    }
    if (!status.ok()) return refuse(status);
  }
  return Buffer(block.data, size,
                [this, whole = block.size](std::byte* data) { Release({data, whole}); });
}

size_t MemoryPool::kept_bytes() const {
  const std::scoped_lock lock(mutex_);
  return kept_bytes_;
}

MemoryPool::Block MemoryPool::TakeKept(size_t size) {
  const std::scoped_lock lock(mutex_);
  auto best = kept_.end();
  for (auto block = kept_.begin(); block != kept_.end(); ++block) {
    const size_t largest = best == kept_.end() ? size + size / 8 : best->size;
    if (block->size >= size && block->size <= largest) best = block;
  }
  if (best == kept_.end()) return {.size = size};
  const Block block = *best;
  kept_.erase(best);
  kept_bytes_ -= block.size;
  return block;
}

absl::Status MemoryPool::AllocateNew(Block& block) const {
  void* data = nullptr;
  if (kind_ == Kind::kDevice) {
    CUdeviceptr address = 0;
    LARDER_RETURN_IF_ERROR(gpu_.Call(&Driver::allocate, &address, block.size));
    data = reinterpret_cast<void*>(address);
  } else {
    // Portable, since rows pass between the GPUs of a group through it.
    LARDER_RETURN_IF_ERROR(
        gpu_.Call(&Driver::allocate_host, &data, block.size, unsigned{CU_MEMHOSTALLOC_PORTABLE}));
  }
  block.data = static_cast<std::byte*>(data);
  return absl::OkStatus();
}

void MemoryPool::Release(Block block) {
  if (block.size > max_kept_bytes_) return Free(block);
  {
    const std::scoped_lock lock(mutex_);
    kept_.push_back(block);
    kept_bytes_ += block.size;
  }
  FreeOldest(max_kept_bytes_);
}

void MemoryPool::FreeOldest(size_t bytes_to_keep) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (kept_bytes_ <= bytes_to_keep && kept_.size() <= kMaxKeptBlocks) return;
    const Block block = kept_.front();
    kept_.erase(kept_.begin());
    kept_bytes_ -= block.size;
    lock.unlock();
    Free(block);
  }
}

void MemoryPool::Free(Block block) const {
  // Freeing fails only once the context is broken, and the context's streams report that.
  (kind_ == Kind::kDevice ? gpu_.Call(&Driver::free, AddressOf(block.data))
                          : gpu_.Call(&Driver::free_host, static_cast<void*>(block.data)))
      .IgnoreError();
}

}  // namespace larder::cuda
