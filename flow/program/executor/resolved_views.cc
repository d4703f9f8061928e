#include "flow/program/executor/resolved_views.h"

#include <algorithm>

#include "base/status.h"

namespace larder::program {

ResolvedViews::ResolvedViews(const Program& program, absl::Span<const View* const> views)
    : resolved_(views.size()) {
  const auto watch = [&](uint32_t index) {
    if (program.sizes(static_cast<int>(index)).kind() != Size::CONSTANT &&
        std::ranges::count(sizes_, index, &VaryingSize::index) == 0)
      sizes_.push_back({.index = index});
  };
  for (const View* view : views) {
    places_.push_back({.view = view, .buffer = static_cast<int>(view->buffer())});
    watch(view->offset());
    std::ranges::for_each(view->shape(), watch);
    std::ranges::for_each(view->strides(), watch);
  }
}

absl::Status ResolvedViews::Resolve(
    const Frame& frame, absl::FunctionRef<absl::Status(absl::Span<const TensorView>)> check) {
  checked_ = false;
  for (size_t i = 0; i < places_.size(); ++i) {
    Place& place = places_[i];
    LARDER_RETURN_IF_ERROR(frame.Resolve(*place.view, resolved_[i]));
    const absl::Span<std::byte> memory = frame.MemoryOf(place.buffer);
    place.buffer_bytes = memory.size();
    place.offset = static_cast<std::byte*>(resolved_[i].data) - memory.data();
  }
  LARDER_RETURN_IF_ERROR(check(resolved_));
  for (VaryingSize& size : sizes_) size.value = frame.size(size.index);
  checked_ = true;
  return absl::OkStatus();
}

}  // namespace larder::program
