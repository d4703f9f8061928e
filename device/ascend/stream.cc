#include "device/ascend/stream.h"

#include <cstdint>
#include <utility>

#include "base/status.h"

namespace larder::ascend {
namespace {

bool IsAligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kAlignment == 0;
}

int AclKindOf(CopyKind kind) {
  if (kind == CopyKind::kDeviceToDevice) return kDeviceToDevice;
  return kind == CopyKind::kHostToDevice ? kHostToDevice : kDeviceToHost;
}

}  // namespace

struct AscendEvent::Point {
  explicit Point(AclSession& session) : session(session) {}
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;
  ~Point() {
    if (handle == nullptr) return;
    session.MakeCurrent().IgnoreError();
    session.acl().Call(session.acl().destroy_event, handle).IgnoreError();
  }

  AclSession& session;
  void* handle = nullptr;
  // If this is an error, the stream was drained and no ACL event was recorded.
  absl::Status failure;
};

bool AscendEvent::IsReached() {
  const std::shared_ptr<const Point> now = point();
  if (now == nullptr || !now->failure.ok()) return true;
  const Acl& acl = now->session.acl();
  int state = 0;
  if (now->session.MakeCurrent().ok() && acl.Call(acl.query_event, now->handle, &state).ok())
    return state == kEventComplete;
  // The query failed. Wait instead, so that a polling caller neither loops for ever nor goes on
  // before the work has ended.
  Synchronize().IgnoreError();
  return true;
}

absl::Status AscendEvent::Synchronize() {
  const std::shared_ptr<const Point> now = point();
  if (now == nullptr) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(now->failure);
  absl::Status status = now->session.MakeCurrent();
  status.Update(now->session.Await(now->session.acl().synchronize_event, now->handle));
  return status;
}

std::shared_ptr<const AscendEvent::Point> AscendEvent::point() const {
  const std::scoped_lock lock(mutex_);
  return point_;
}

void AscendEvent::MoveTo(std::shared_ptr<const Point> point) {
  const std::scoped_lock lock(mutex_);
  point_.swap(point);
}

absl::StatusOr<std::unique_ptr<AscendStream>> AscendStream::Create(AclSession& session) {
  const Acl& acl = session.acl();
  LARDER_RETURN_IF_ERROR(session.MakeCurrent());
  void* handle = nullptr;
  LARDER_RETURN_IF_ERROR(
      acl.Call(acl.create_stream, &handle, /*priority=*/0, kStreamFastLaunch | kStreamFastSync));
  std::unique_ptr<AscendStream> stream(new AscendStream(session, handle));
  LARDER_RETURN_IF_ERROR(acl.Call(acl.set_failure_mode, handle, kStopOnFailure));
  return stream;
}

AscendStream::AscendStream(AclSession& session, void* handle)
    : session_(session), acl_(session.acl()), handle_(handle) {
  session_.Register(*this);
}

AscendStream::~AscendStream() {
  AscendStream::Synchronize().IgnoreError();
  session_.Unregister(*this);
  acl_.Call(acl_.destroy_stream, handle_).IgnoreError();
}

void AscendStream::Copy(CopyKind kind, void* to, const void* from, size_t size) {
  CopyEach(kind, {{to, from, size}});
}

void AscendStream::CopyEach(CopyKind kind, absl::Span<const Piece> pieces) {
  const std::scoped_lock lock(mutex_);
  failure_.Update(session_.MakeCurrent());
  for (const Piece& piece : pieces) {
    if (failure_.ok() && piece.size > 0) CopyLocked(kind, piece);
  }
}

void AscendStream::CopyLocked(CopyKind kind, const Piece& piece) {
  const auto [to, from, size] = piece;
  if (IsAligned(to) && IsAligned(from) &&
      (kind == CopyKind::kDeviceToDevice ||
       session_.IsPinned(kind == CopyKind::kHostToDevice ? from : to, size))) {
    busy_ = true;
    failure_ = acl_.Call(acl_.copy_async, to, size, from, size, AclKindOf(kind), handle_);
    return;
  }
  DrainLocked();
  if (failure_.ok()) failure_ = acl_.Call(acl_.copy, to, size, from, size, AclKindOf(kind));
}

void AscendStream::Record(Event& event) {
  auto point = std::make_shared<AscendEvent::Point>(session_);
  const std::scoped_lock lock(mutex_);
  failure_.Update(session_.MakeCurrent());
  if (failure_.ok()) failure_ = acl_.Call(acl_.create_event, &point->handle);
  if (failure_.ok()) {
    busy_ = true;
    failure_ = acl_.Call(acl_.record_event, point->handle, handle_);
  }
  if (!failure_.ok()) DrainLocked();
  point->failure = failure_;
  dynamic_cast<AscendEvent&>(event).MoveTo(std::move(point));
}

void AscendStream::Wait(Event& event) {
  const std::shared_ptr<const AscendEvent::Point> point = dynamic_cast<AscendEvent&>(event).point();
  if (point == nullptr) return;
  const std::scoped_lock lock(mutex_);
  failure_.Update(point->failure);
  failure_.Update(session_.MakeCurrent());
  if (!failure_.ok()) return;
  busy_ = true;
  failure_ = acl_.Call(acl_.wait_event, handle_, point->handle);
}

absl::Status AscendStream::Synchronize() {
  const std::scoped_lock lock(mutex_);
  // Waits even if the context cannot be made current, because the caller will assume that the work
  // has ended.
  failure_.Update(session_.MakeCurrent());
  DrainLocked();
  return std::exchange(failure_, absl::OkStatus());
}

void AscendStream::Fail(const absl::Status& failure) {
  const std::scoped_lock lock(mutex_);
  failure_.Update(failure);
}

void AscendStream::Drain() {
  const std::scoped_lock lock(mutex_);
  DrainLocked();
}

void AscendStream::DrainLocked() {
  if (std::exchange(busy_, false))
    failure_.Update(session_.Await(acl_.synchronize_stream, handle_));
}

}  // namespace larder::ascend
