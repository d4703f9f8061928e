// An AclSession keeps one Ascend device open, and allocates its device memory and pinned host
// memory.

#ifndef LARDER_DEVICE_ASCEND_SESSION_H_
#define LARDER_DEVICE_ASCEND_SESSION_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "device/ascend/acl.h"
#include "device/context.h"

namespace larder::ascend {

// The session must outlive its buffers, streams and events. Thread-safe.
class AclSession {
 public:
  // A stream, as the session sees it. The session waits for every registered queue before it frees
  // memory.
  class Queue {
   public:
    virtual ~Queue() = default;
    // Waits for the queued work. May be called from any thread on which the context is current.
    virtual void Drain() = 0;
  };

  struct MemoryInfo {
    size_t free = 0;
    size_t total = 0;
  };

  // Also initialises ACL. Larder never finalises ACL, because other code in the process may use it.
  static absl::StatusOr<int> CountDevices(const Acl& acl);
  // NotFound if there is no such device.
  static absl::StatusOr<std::unique_ptr<AclSession>> Open(const Acl& acl, int ordinal);
  ~AclSession();

  const Acl& acl() const { return acl_; }
  absl::Status MakeCurrent() const { return acl_.Call(acl_.set_current_context, context_); }

  absl::StatusOr<MemoryInfo> GetMemoryInfo() const;
  absl::StatusOr<Buffer> Allocate(size_t size);
  absl::StatusOr<Buffer> AllocatePinned(size_t size);
  bool IsPinned(const void* data, size_t size) const;

  void Register(Queue& queue);
  void Unregister(Queue& queue);

  // Waits for a stream or an event. Numeric overflow is counted as a warning, not returned as an
  // error.
  absl::Status Await(const AclFunction<void*>& synchronize, void* handle);
  int64_t overflow_warnings() const { return overflow_warnings_; }

 private:
  AclSession(const Acl& acl, int ordinal) : acl_(acl), ordinal_(ordinal) {}

  // Waits for all queues first, because ACL frees memory at once, even if queued work still uses
  // it.
  void Free(const AclFunction<void*>& free, std::byte* data);

  const Acl acl_;
  const int ordinal_;
  void* context_ = nullptr;
  std::atomic<int64_t> overflow_warnings_ = 0;
  mutable std::mutex pinned_mutex_;
  std::map<uintptr_t, size_t> pinned_;  // Sizes by address.
  std::mutex queues_mutex_;
  std::vector<Queue*> queues_;
};

}  // namespace larder::ascend

#endif  // LARDER_DEVICE_ASCEND_SESSION_H_
