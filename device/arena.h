// Memory that is laid out afresh for each run and allocated only when it has to grow.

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

// Call Clear, then Claim for each part, then Provide; a part then lies at `data() + offset`.
class Arena {
 public:
  enum class Side : uint8_t { kDevice, kHost };

  explicit Arena(Context& context, Side side = Side::kDevice)
      : context_(&context), side_(side), alignment_(context.properties().alignment) {}

  void Clear() { used_ = 0; }

  size_t used() const { return used_; }
  // How many more bytes Provide would take.
  size_t shortfall() const { return used_ - std::min(used_, memory_.size()); }

  // Returns the part's offset. A total past kTooLarge sticks there, and no allocation meets it.
  size_t Claim(size_t bytes) {
    const size_t offset = used_;
    used_ = std::min((used_ + bytes + alignment_ - 1) & ~(alignment_ - 1), kTooLarge);
    return offset;
  }

  // No queued work may still use the old memory.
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
