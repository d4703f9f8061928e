#include "device/cpu/context.h"

#include "base/system.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/stream.h"

namespace larder {
namespace {

class CpuContext final : public Context {
 public:
  const DeviceProperties& properties() const override { return properties_; }
  absl::Status MakeCurrent() override { return absl::OkStatus(); }
  Stream& default_stream() override { return default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return std::make_unique<CpuStream>();
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<CpuEvent>();
  }

  absl::StatusOr<Buffer> Allocate(size_t size) override { return AllocateHostMemory(size); }
  absl::StatusOr<Buffer> AllocateHost(size_t size) override { return AllocateHostMemory(size); }
  absl::StatusOr<size_t> AvailableMemory() override { return larder::AvailableMemory(); }

 private:
  const DeviceProperties properties_ = {.name = "cpu", .is_host = true};
  CpuStream default_stream_;
};

}  // namespace

std::unique_ptr<Context> MakeCpuContext() { return std::make_unique<CpuContext>(); }

}  // namespace larder
