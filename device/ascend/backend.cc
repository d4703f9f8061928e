#include "device/ascend/backend.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/ascend/acl.h"
#include "device/ascend/row_kernels.h"
#include "device/ascend/session.h"
#include "device/ascend/stream.h"

namespace larder {
namespace ascend {
namespace {

class AscendContext final : public Context {
 public:
  AscendContext(int ordinal, std::unique_ptr<AclSession> session,
                std::unique_ptr<Stream> default_stream)
      : properties_{.name = absl::StrCat("ascend:", ordinal),
                    .alignment = kAlignment,
                    .slot_alignment = kAlignment},
        session_(std::move(session)),
        default_stream_(std::move(default_stream)) {}

  const DeviceProperties& properties() const override { return properties_; }
  absl::Status MakeCurrent() override { return session_->MakeCurrent(); }
  Stream& default_stream() override { return *default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return AscendStream::Create(*session_);
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<AscendEvent>();
  }

  absl::StatusOr<Buffer> Allocate(size_t size) override { return session_->Allocate(size); }
  absl::StatusOr<Buffer> AllocateHost(size_t size) override {
    return session_->AllocatePinned(size);
  }

  absl::StatusOr<size_t> AvailableMemory() override {
    LARDER_ASSIGN_OR_RETURN(const AclSession::MemoryInfo memory, session_->GetMemoryInfo());
    return memory.free;
  }

  int64_t overflow_warnings() const override { return session_->overflow_warnings(); }

 private:
  const DeviceProperties properties_;
  const std::unique_ptr<AclSession> session_;
  // Declared last, so that the stream is destroyed before the device is released.
  const std::unique_ptr<Stream> default_stream_;
};

absl::StatusOr<Device> Open(const AscendOptions& options, int ordinal) {
  LARDER_ASSIGN_OR_RETURN(const Acl acl, Acl::Load(options.library));
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<AclSession> session, AclSession::Open(acl, ordinal));
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, AscendStream::Create(*session));
  return Device{
      .context = std::make_unique<AscendContext>(ordinal, std::move(session), std::move(stream)),
      .row_kernels = MakeRowKernels(),
      .features = "ascend memory"};
}

absl::StatusOr<DeviceInfo> Describe(const Acl& acl, int ordinal) {
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<AclSession> session,
                          AclSession::Open(acl, ordinal));
  LARDER_ASSIGN_OR_RETURN(const AclSession::MemoryInfo memory, session->GetMemoryInfo());
  return DeviceInfo{ordinal, "Ascend NPU; holds rows, while the CPU computes", memory.total};
}

absl::StatusOr<std::vector<DeviceInfo>> List(const AscendOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Acl acl, Acl::Load(options.library));
  LARDER_ASSIGN_OR_RETURN(const int count, AclSession::CountDevices(acl));
  if (count == 0) return absl::NotFoundError("there is no Ascend device");
  std::vector<DeviceInfo> devices;
  absl::Status first_error;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    absl::StatusOr<DeviceInfo> device = Describe(acl, ordinal);
    first_error.Update(device.status());
    if (device.ok()) devices.push_back(*std::move(device));
  }
  if (devices.empty()) return first_error;
  return devices;
}

}  // namespace
}  // namespace ascend

Backend AscendBackend(const AscendOptions& options) {
  return {.kind = "ascend",
          .open = [options](int ordinal, ThreadPool&) { return ascend::Open(options, ordinal); },
          .list = [options] { return ascend::List(options); }};
}

}  // namespace larder
