// Implements Stream and Event for an Ascend device. Each call makes the device's context current on
// the calling thread.

#ifndef LARDER_DEVICE_ASCEND_STREAM_H_
#define LARDER_DEVICE_ASCEND_STREAM_H_

#include <cstddef>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/ascend/session.h"
#include "device/context.h"

namespace larder::ascend {

// Each recording creates a new ACL event, because older releases of ACL cannot record an event
// twice.
class AscendEvent final : public Event {
 public:
  struct Point;

  bool IsReached() override;
  absl::Status Synchronize() override;

  // The latest recording, or null if the event was never recorded.
  std::shared_ptr<const Point> point() const;
  void MoveTo(std::shared_ptr<const Point> point);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Point> point_;
};

// An ACL stream with the fast-launch, fast-sync and stop-on-failure settings. If ACL refuses a
// call, the stream fails until the next Synchronize. If work fails on the device, all of the
// device's streams stop permanently.
class AscendStream final : public Stream, private AclSession::Queue {
 public:
  struct Piece {
    void* to = nullptr;
    const void* from = nullptr;
    size_t size = 0;
  };

  static absl::StatusOr<std::unique_ptr<AscendStream>> Create(AclSession& session);
  // `stream` must come from an Ascend context.
  static AscendStream& From(Stream& stream) { return dynamic_cast<AscendStream&>(stream); }
  ~AscendStream() override;

  // Asynchronous if both addresses are aligned and the host memory is pinned, as older releases of
  // ACL demand. Any other copy waits for the stream, and has ended when the call returns.
  void Copy(CopyKind kind, void* to, const void* from, size_t size) override;
  void CopyEach(CopyKind kind, absl::Span<const Piece> pieces);

  void Record(Event& event) override;
  void Wait(Event& event) override;
  absl::Status Synchronize() override;

  void Fail(const absl::Status& failure);

 private:
  AscendStream(AclSession& session, void* handle);

  void Drain() override;
  void DrainLocked();
  void CopyLocked(CopyKind kind, const Piece& piece);

  AclSession& session_;
  const Acl& acl_;
  void* const handle_;
  std::mutex mutex_;   // Guards the members below, and the ACL calls on `handle_`.
  bool busy_ = false;  // Something was queued since the last synchronisation.
  absl::Status failure_;
};

}  // namespace larder::ascend

#endif  // LARDER_DEVICE_ASCEND_STREAM_H_
