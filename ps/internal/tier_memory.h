// Describes and allocates the memory that holds the rows in a tier of the row cache. This is either
// a device's memory or host memory allocated through that device's context.

#ifndef LARDER_PS_INTERNAL_TIER_MEMORY_H_
#define LARDER_PS_INTERNAL_TIER_MEMORY_H_

#include <algorithm>
#include <cstddef>

#include "absl/status/statusor.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/context.h"
#include "device/row_kernels.h"

namespace larder::ps {

// Pieces of a buffer start at multiples of this, which lets kernels use their widest loads.
inline constexpr size_t kPieceAlignment = 64;

struct TierMemory {
  // Host memory from the same context, which can allocate it in the form best suited to copies.
  TierMemory host_side() const { return {context, kernels, true}; }

  // Whether host code may access this memory directly.
  bool is_host() const { return host || context->properties().is_host; }

  // The distance in bytes from one record to the next, padding included.
  size_t SlotSize(size_t record_size) const {
    return host ? record_size : RoundUp(record_size, context->properties().slot_alignment);
  }

  absl::StatusOr<Buffer> Allocate(size_t size) const {
    LARDER_RETURN_IF_ERROR(context->MakeCurrent());
    return host ? context->AllocateHost(size) : context->Allocate(size);
  }

  Context* context = nullptr;
  RowKernels* kernels = nullptr;
  bool host = false;
};

// Scratch space that grows on demand and is kept from one batch to the next.
class ScratchSpace {
 public:
  explicit ScratchSpace(TierMemory memory) : memory_(memory) {}

  // Returns room for `count` elements, and invalidates earlier contents and addresses.
  template <typename T = std::byte>
  absl::StatusOr<T*> Reserve(size_t count) {
    const size_t size = std::max<size_t>(count * sizeof(T), 1);
    if (size > buffer_.size()) {
      LARDER_RETURN_IF_ERROR(memory_.context->MakeCurrent());
      buffer_ = Buffer();
      LARDER_ASSIGN_OR_RETURN(buffer_, memory_.Allocate(size + size / 4));
    }
    return reinterpret_cast<T*>(buffer_.data());
  }

 private:
  TierMemory memory_;
  Buffer buffer_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TIER_MEMORY_H_
