#include "device/sim/simulator.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "device/sim/compute_kernels.h"
#include "device/sim/memory.h"
#include "device/sim/row_kernels.h"
#include "device/sim/stream.h"

namespace larder {
namespace {

class SimContext final : public Context {
 public:
  SimContext(int ordinal, SimOptions options, std::unique_ptr<Context> host)
      : properties_{.name = absl::StrCat("sim:", ordinal),
                    .alignment = std::max<size_t>(64, options.slot_alignment),
                    .slot_alignment = options.slot_alignment},
        options_(std::move(options)),
        host_(std::move(host)),
        memory_(options_.memory) {}

  absl::Status StartDefaultStream() {
    LARDER_ASSIGN_OR_RETURN(default_stream_, CreateStream());
    return absl::OkStatus();
  }

  const SimMemory& memory() const { return memory_; }

  const DeviceProperties& properties() const override { return properties_; }
  absl::Status MakeCurrent() override { return absl::OkStatus(); }
  Stream& default_stream() override { return *default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Stream> host_stream, host_->CreateStream());
    return SimStream::Start(options_, memory_, std::move(host_stream));
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<SimEvent>();
  }

  absl::StatusOr<Buffer> Allocate(size_t size) override {
    LARDER_RETURN_IF_ERROR(options_.control->Enter(SimCall::kAllocate));
    return memory_.Allocate(size);
  }

  absl::StatusOr<Buffer> AllocateHost(size_t size) override { return host_->AllocateHost(size); }
  absl::StatusOr<size_t> AvailableMemory() override { return memory_.available(); }

 private:
  const DeviceProperties properties_;
  const SimOptions options_;
  const std::unique_ptr<Context> host_;
  SimMemory memory_;
  // Declared last, so that its work ends before the other members are destroyed.
  std::unique_ptr<Stream> default_stream_;
};

absl::StatusOr<Device> Open(Device host, int ordinal, const SimOptions& options) {
  auto context = std::make_unique<SimContext>(ordinal, options, std::move(host.context));
  LARDER_RETURN_IF_ERROR(context->StartDefaultStream());
  const SimMemory& memory = context->memory();
  Device device{.context = std::move(context),
                .row_kernels = MakeSimRowKernels(std::move(host.row_kernels), options),
                .features = options.computes_on_rows ? "sim rows" : "sim memory"};
  if (options.computes_on_rows && options.compute_kernels && host.compute_kernels != nullptr) {
    device.compute_kernels =
        MakeSimComputeKernels(std::move(host.compute_kernels), memory, options.unsupported);
    device.features = options.unsupported.empty()
                          ? "sim"
                          : absl::StrCat("sim without ", absl::StrJoin(options.unsupported, ","));
  }
  return device;
}

}  // namespace

Backend Simulate(Backend host, SimOptions options) {
  if (options.control == nullptr) options.control = std::make_shared<SimControl>();
  std::ranges::sort(options.unsupported);
  const DeviceInfo info{.description = "simulated, as is every other ordinal",
                        .memory = options.memory};
  return {.kind = "sim",
          .open = [host = std::move(host), options = std::move(options)](
                      int ordinal, ThreadPool& pool) -> absl::StatusOr<Device> {
            LARDER_ASSIGN_OR_RETURN(Device device, host.open(0, pool));
            return Open(std::move(device), ordinal, options);
          },
          .list = [info] { return std::vector{info}; }};
}

}  // namespace larder
