#include "flow/fallback/allocation_meter.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "flow/program/executor/memory_need.h"

namespace larder::fallback {
namespace {

// A block's size is kept in front of it, in a header that keeps the alignment that kernels expect.
// As many bytes follow the block, since some kernels read whole vectors past its end.
constexpr size_t kBlockMargin = 64;

thread_local AllocationMeter* this_threads_meter = nullptr;

}  // namespace

AllocationMeter::AllocationMeter(std::function<bool(int64_t)> may_hold)
    : may_hold_(std::move(may_hold)) {
  this_threads_meter = this;
}

AllocationMeter::~AllocationMeter() { this_threads_meter = nullptr; }

void* AllocationMeter::Allocate(size_t bytes) {
  const auto size = static_cast<int64_t>(std::min<size_t>(bytes, program::kAbsurdBytes));
  AllocationMeter* const meter = this_threads_meter;
  if (meter != nullptr && !meter->may_hold_(meter->held_ + size)) {
    meter->refused_ = meter->held_ + size;
    throw std::bad_alloc();
  }
  void* const block = ::operator new(size + 2 * kBlockMargin, std::align_val_t{kBlockMargin});
  std::memcpy(block, &size, sizeof(size));
  if (meter != nullptr) meter->held_ += size;
  return static_cast<std::byte*>(block) + kBlockMargin;
}

void AllocationMeter::Free(void* memory) {
  if (memory == nullptr) return;
  void* const block = static_cast<std::byte*>(memory) - kBlockMargin;
  int64_t size = 0;
  std::memcpy(&size, block, sizeof(size));
  if (this_threads_meter != nullptr) this_threads_meter->held_ -= size;
  ::operator delete(block, std::align_val_t{kBlockMargin});
}

}  // namespace larder::fallback
