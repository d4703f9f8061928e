#include "device/cpu/stream.h"

#include <cstring>
#include <utility>

namespace larder {

absl::Status CpuEvent::Synchronize() {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void CpuEvent::Set(absl::Status failure) {
  const std::scoped_lock lock(mutex_);
  failure_ = std::move(failure);
}

void CpuStream::Copy(CopyKind /*kind*/, void* to, const void* from, size_t size) {
  if (!failed() && size > 0) std::memcpy(to, from, size);
}

void CpuStream::Record(Event& event) { static_cast<CpuEvent&>(event).Set(failure_); }

void CpuStream::Wait(Event& event) { Report(event.Synchronize()); }

absl::Status CpuStream::Synchronize() {
  return failed() ? std::exchange(failure_, absl::OkStatus()) : absl::OkStatus();
}

}  // namespace larder
