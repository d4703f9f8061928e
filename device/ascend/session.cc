#include "device/ascend/session.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ascend {
namespace {

// ACL refuses a size of zero, and may overflow when it rounds up a huge size.
absl::StatusOr<size_t> SizeToRequest(size_t size) {
  constexpr size_t kMaxSize = size_t{1} << 48;
  if (size <= kMaxSize) return std::max<size_t>(size, 1);
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", size, " bytes"));
}

}  // namespace

absl::StatusOr<int> AclSession::CountDevices(const Acl& acl) {
  if (const int code = acl.init.address(nullptr); code == kRepeatInitialize) {
    // Clears the message, which would otherwise be reported with the next failure.
    acl.recent_message();
  } else {
    LARDER_RETURN_IF_ERROR(acl.StatusOf(acl.init.name, code));
  }
  uint32_t count = 0;
  LARDER_RETURN_IF_ERROR(acl.Call(acl.get_device_count, &count));
  return static_cast<int>(count);
}

absl::StatusOr<std::unique_ptr<AclSession>> AclSession::Open(const Acl& acl, int ordinal) {
  LARDER_ASSIGN_OR_RETURN(const int count, CountDevices(acl));
  if (ordinal < 0 || ordinal >= count)
    return absl::NotFoundError(absl::StrCat("the number of Ascend devices is ", count));
  LARDER_RETURN_IF_ERROR(acl.Call(acl.set_device, ordinal));
  std::unique_ptr<AclSession> session(new AclSession(acl, ordinal));
  LARDER_RETURN_IF_ERROR(acl.Call(acl.get_current_context, &session->context_));
  return session;
}

AclSession::~AclSession() {
  if (context_ != nullptr) MakeCurrent().IgnoreError();
  acl_.Call(acl_.reset_device, ordinal_).IgnoreError();
}

absl::StatusOr<AclSession::MemoryInfo> AclSession::GetMemoryInfo() const {
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  MemoryInfo info;
  LARDER_RETURN_IF_ERROR(acl_.Call(acl_.get_memory_info, kHbmMemory, &info.free, &info.total));
  return info;
}

absl::StatusOr<Buffer> AclSession::Allocate(size_t size) {
  LARDER_ASSIGN_OR_RETURN(const size_t request, SizeToRequest(size));
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  void* data = nullptr;
  LARDER_RETURN_IF_ERROR(acl_.Call(acl_.malloc_device, &data, request, kMallocHugeFirst));
  return Buffer(static_cast<std::byte*>(data), size,
                [this](std::byte* start) { Free(acl_.free_device, start); });
}

absl::StatusOr<Buffer> AclSession::AllocatePinned(size_t size) {
  LARDER_ASSIGN_OR_RETURN(const size_t request, SizeToRequest(size));
  LARDER_RETURN_IF_ERROR(MakeCurrent());
  void* data = nullptr;
  LARDER_RETURN_IF_ERROR(acl_.Call(acl_.malloc_host, &data, request));
  const std::scoped_lock lock(pinned_mutex_);
  pinned_[reinterpret_cast<uintptr_t>(data)] = size;
  return Buffer(static_cast<std::byte*>(data), size, [this](std::byte* start) {
    {
      const std::scoped_lock erasing(pinned_mutex_);
      pinned_.erase(reinterpret_cast<uintptr_t>(start));
    }
    Free(acl_.free_host, start);
  });
}

bool AclSession::IsPinned(const void* data, size_t size) const {
  const auto address = reinterpret_cast<uintptr_t>(data);
  const std::scoped_lock lock(pinned_mutex_);
  const auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return false;
  const auto [start, length] = *std::prev(after);
  return address + size <= start + length;
}

void AclSession::Free(const AclFunction<void*>& free, std::byte* data) {
  MakeCurrent().IgnoreError();
  {
    const std::scoped_lock lock(queues_mutex_);
    for (Queue* queue : queues_) queue->Drain();
  }
  acl_.Call(free, data).IgnoreError();
}

void AclSession::Register(Queue& queue) {
  const std::scoped_lock lock(queues_mutex_);
  queues_.push_back(&queue);
}

void AclSession::Unregister(Queue& queue) {
  const std::scoped_lock lock(queues_mutex_);
  std::erase(queues_, &queue);
}

absl::Status AclSession::Await(const AclFunction<void*>& synchronize, void* handle) {
  const int code = synchronize.address(handle);
  const absl::Status status = acl_.StatusOf(synchronize.name, code);
  if (!IsOverflow(code)) return status;
  ++overflow_warnings_;
  return absl::OkStatus();
}

}  // namespace larder::ascend
