#include "flow/program/scratch.h"

#include <algorithm>

#include "base/status.h"

namespace larder::program {

absl::StatusOr<size_t> Scratch::Measure(const Frame& frame) {
  host_.Clear();
  device_.Clear();
  places_.clear();
  for (const Slot& slot : *slots_) {
    Arena& arena = slot.on_device ? device_ : host_;
    size_t largest = 0;
    for (const int buffer : slot.buffers) {
      LARDER_ASSIGN_OR_RETURN(const size_t bytes, frame.BytesOf(buffer));
      places_.push_back({buffer, slot.on_device, arena.used(), bytes});
      largest = std::max(largest, bytes);
    }
    arena.Claim(largest);
  }
  return host_.used() + device_.used();
}

absl::Status Scratch::Bind(Frame& frame) {
  LARDER_RETURN_IF_ERROR(Measure(frame).status());
  LARDER_RETURN_IF_ERROR(host_.Provide());
  LARDER_RETURN_IF_ERROR(device_.Provide());
  for (const Place& place : places_) {
    frame.Bind(place.buffer, (place.on_device ? device_ : host_).data() + place.offset,
               place.bytes);
  }
  return absl::OkStatus();
}

}  // namespace larder::program
