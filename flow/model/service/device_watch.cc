#include "flow/model/service/device_watch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "base/status.h"

namespace larder {
namespace {

absl::Status CopyToDevice(Context& context) {
  constexpr size_t kBytes = 64;
  LARDER_RETURN_IF_ERROR(context.MakeCurrent());
  LARDER_ASSIGN_OR_RETURN(const Buffer from, context.AllocateHost(kBytes));
  LARDER_ASSIGN_OR_RETURN(const Buffer to, context.Allocate(kBytes));
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, context.CreateStream());
  std::fill_n(from.data(), kBytes, std::byte{0});
  stream->Copy(CopyKind::kHostToDevice, to.data(), from.data(), kBytes);
  return stream->Synchronize();
}

}  // namespace

// Passes every call on, and keeps its context in the watch's set for as long as it lives.
class DeviceWatch::WatchedContext final : public Context {
 public:
  WatchedContext(std::shared_ptr<DeviceWatch> watch, std::unique_ptr<Context> context)
      : watch_(std::move(watch)), context_(std::move(context)) {
    const std::scoped_lock lock(watch_->mutex_);
    watch_->contexts_.insert(context_.get());
  }

  ~WatchedContext() override {
    const std::scoped_lock lock(watch_->mutex_);
    watch_->contexts_.erase(context_.get());
  }

  const DeviceProperties& properties() const override { return context_->properties(); }
  absl::Status MakeCurrent() override { return context_->MakeCurrent(); }
  Stream& default_stream() override { return context_->default_stream(); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return context_->CreateStream();
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override { return context_->CreateEvent(); }
  absl::StatusOr<Buffer> Allocate(size_t size) override { return context_->Allocate(size); }
  absl::StatusOr<Buffer> AllocateHost(size_t size) override { return context_->AllocateHost(size); }
  absl::StatusOr<size_t> AvailableMemory() override { return context_->AvailableMemory(); }
  int64_t overflow_warnings() const override { return context_->overflow_warnings(); }

 private:
  const std::shared_ptr<DeviceWatch> watch_;
  const std::unique_ptr<Context> context_;
};

Backend DeviceWatch::Watch(Backend backend) {
  backend.open = [self = shared_from_this(), open = backend.open](int ordinal, ThreadPool& pool) {
    absl::StatusOr<Device> device = open(ordinal, pool);
    if (device.ok())
      device->context = std::make_unique<WatchedContext>(self, std::move(device->context));
    return device;
  };
  return backend;
}

absl::Status DeviceWatch::Check() {
  const std::scoped_lock lock(mutex_);
  for (Context* const context : contexts_) {
    if (CopyToDevice(*context).ok()) continue;
    const absl::Status again = CopyToDevice(*context);
    if (!again.ok() && !absl::IsResourceExhausted(again))
      return Annotate(again, context->properties().name + " has failed");
  }
  return absl::OkStatus();
}

}  // namespace larder
