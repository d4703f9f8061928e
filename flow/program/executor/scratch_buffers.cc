#include "flow/program/executor/scratch_buffers.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "base/system.h"
#include "flow/program/executor/memory_need.h"

namespace larder::program {
namespace {

// The budget does not know what other processes use. The system overcommits memory, and kills a
// process that then uses too much, so a large allocation also looks at the available memory.
absl::Status CheckHostHasRoom(size_t bytes) {
  constexpr size_t kLeastToAskFor = size_t{64} << 20;
  if (bytes < kLeastToAskFor) return absl::OkStatus();
  const int64_t available = AvailableMemory();
  if (std::cmp_less_equal(bytes, available)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the batch needs ", FormatByteSize(static_cast<int64_t>(bytes)),
                   " of memory, and ", FormatByteSize(available), " is available"));
}

}  // namespace

absl::StatusOr<int64_t> HostBytesOf(const std::vector<MemorySlot>& slots, const Machine& machine,
                                    const Frame& frame) {
  int64_t total = 0;
  for (const MemorySlot& slot : slots) {
    if (&machine.Where(slot.on_device) != machine.host) continue;
    size_t largest = 0;
    for (const int buffer : slot.buffers) {
      LARDER_ASSIGN_OR_RETURN(const size_t bytes, frame.BytesOf(buffer));
      largest = std::max(largest, bytes);
    }
    total = std::min(total + static_cast<int64_t>(largest), kAbsurdBytes);
  }
  return total;
}

absl::Status ScratchBuffers::LayOut(const Frame& frame) {
  host_.Clear();
  device_.Clear();
  places_.clear();
  measured_sizes_.clear();
  for (const MemorySlot& slot : *slots_) {
    Arena& arena = slot.on_device ? device_ : host_;
    size_t largest = 0;
    for (const int buffer : slot.buffers) {
      LARDER_ASSIGN_OR_RETURN(const size_t bytes, frame.BytesOf(buffer));
      places_.push_back({buffer, slot.on_device, arena.used(), bytes});
      largest = std::max(largest, bytes);
    }
    arena.Claim(largest);
  }
  measured_sizes_.assign(frame.sizes().begin(), frame.sizes().end());
  return absl::OkStatus();
}

absl::Status ScratchBuffers::Bind(Frame& frame, size_t untouched) {
  if (measured_sizes_.empty() || !std::ranges::equal(measured_sizes_, frame.sizes()))
    LARDER_RETURN_IF_ERROR(LayOut(frame));
  LARDER_RETURN_IF_ERROR(CheckHostHasRoom(host_.shortfall() + untouched));
  LARDER_RETURN_IF_ERROR(host_.Provide());
  LARDER_RETURN_IF_ERROR(device_.Provide());
  for (const Place& place : places_) {
    frame.Bind(place.buffer, (place.on_device ? device_ : host_).data() + place.offset,
               place.bytes);
  }
  return absl::OkStatus();
}

}  // namespace larder::program
