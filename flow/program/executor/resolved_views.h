// Remembers what the views of one instruction resolved to. Most runs, and most tiles of a run, have
// the same sizes as the one before, and then only the buffers' addresses have to be looked up.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_RESOLVED_VIEWS_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_RESOLVED_VIEWS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/executor/frame.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Serves any frame of the program that the views belong to. The views must outlive this object.
// Not thread-safe.
class ResolvedViews {
 public:
  ResolvedViews() = default;
  ResolvedViews(const Program& program, absl::Span<const View* const> views);

  // Points the views at the frame's buffers, and returns true, if the last call of Resolve
  // succeeded with the same shapes and strides, and with buffers that were no larger. The views
  // then fit their buffers, and would pass that call's check again.
  bool Reuse(const Frame& frame) {
    if (!checked_) return false;
    for (const VaryingSize& size : sizes_) {
      if (frame.size(size.index) != size.value) return false;
    }
    for (size_t i = 0; i < places_.size(); ++i) {
      const absl::Span<std::byte> memory = frame.MemoryOf(places_[i].buffer);
      if (memory.size() < places_[i].buffer_bytes) return false;
      resolved_[i].data = memory.data() + places_[i].offset;
      resolved_[i].revision = frame.RevisionOf(places_[i].buffer);
    }
    return true;
  }

  // Fails as Frame::Resolve and `check` do. `check` must not depend on the views' addresses.
  absl::Status Resolve(const Frame& frame,
                       absl::FunctionRef<absl::Status(absl::Span<const TensorView>)> check);

  // In the constructor's order. Valid after Reuse or Resolve has succeeded.
  absl::Span<const TensorView> views() const { return resolved_; }

 private:
  struct VaryingSize {
    uint32_t index = 0;
    int64_t value = 0;
  };

  struct Place {
    const View* view = nullptr;
    int buffer = 0;
    size_t buffer_bytes = 0;
    ptrdiff_t offset = 0;  // In bytes.
  };

  bool checked_ = false;
  std::vector<VaryingSize> sizes_;
  std::vector<Place> places_;
  std::vector<TensorView> resolved_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_RESOLVED_VIEWS_H_
