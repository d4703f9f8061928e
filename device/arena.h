// An arena holds the temporary buffers of one run in a single allocation, on the device or on the
// host. Each run lays its buffers out afresh, and the arena allocates only when it has to grow.

#ifndef LARDER_DEVICE_ARENA_H_
#define LARDER_DEVICE_ARENA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "device/context.h"

namespace larder {

// For each run, call Clear, then Claim for each buffer, and then Provide. A buffer then lies at
// `data() + offset`. The context must outlive the arena. Not thread-safe.
class Arena {
 public:
  enum class Side : uint8_t { kDevice, kHost };

  explicit Arena(Context& context, Side side = Side::kDevice)
      : context_(&context), side_(side), alignment_(context.properties().alignment) {}

  void Clear() { used_ = 0; }

  size_t used() const { return used_; }
  // How many bytes the claimed buffers need beyond the current allocation.
  size_t shortfall() const { return used_ - std::min(used_, memory_.size()); }

  // Reserves room for a buffer, and returns the buffer's offset. The total saturates at kTooLarge,
  // so that Provide fails instead of the total overflowing.
  size_t Claim(size_t bytes) {
    const size_t offset = used_;
    used_ = std::min((used_ + bytes + alignment_ - 1) & ~(alignment_ - 1), kTooLarge);
    return offset;
  }

  // Grows the allocation, if needed, to hold all claimed buffers. Growing frees the old memory, so
  // no queued work may still use that memory.
  absl::Status Provide() {
    if (used_ <= memory_.size()) return absl::OkStatus();
    // Bags differ in every batch, so leave some room rather than grow by a little each time.
    const size_t spare = memory_.size() == 0 ? 0 : used_ / 8;
    memory_ = {};
    absl::StatusOr<Buffer> memory = Allocate(used_ + spare);
    if (!memory.ok() && spare > 0) memory = Allocate(used_);
    LARDER_ASSIGN_OR_RETURN(memory_, std::move(memory));
    return absl::OkStatus();
  }

  std::byte* data() const { return memory_.data(); }

 private:
  static constexpr size_t kTooLarge = size_t{1} << 60;

  absl::StatusOr<Buffer> Allocate(size_t bytes) const {
    return side_ == Side::kHost ? context_->AllocateHost(bytes) : context_->Allocate(bytes);
  }

  Context* context_;
  Side side_;
  size_t alignment_;
  Buffer memory_;
  size_t used_ = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_ARENA_H_
