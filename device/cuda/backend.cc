#include "device/cuda/backend.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/cuda/blas.h"
#include "device/cuda/compiler.h"
#include "device/cuda/compute_kernels.h"
#include "device/cuda/driver.h"
#include "device/cuda/function.h"
#include "device/cuda/memory_pool.h"
#include "device/cuda/row_kernels.h"
#include "device/cuda/stream.h"

namespace larder::cuda {
namespace {

struct Toolkit {
  Compiler compiler;
  std::shared_ptr<const BlasLibrary> blas;
};

absl::StatusOr<Toolkit> LoadToolkit(const CudaOptions& options, const Driver& driver,
                                    const Card& card) {
  if (card.architecture < 70) {
    return absl::FailedPreconditionError(
        absl::StrCat(card.name, " is sm_", card.architecture, ", and sm_70 or later is needed"));
  }
  const auto files = [&](const std::string& chosen, std::string_view stem) {
    if (!chosen.empty()) return std::vector{chosen};
    std::vector names = {absl::StrCat(stem, ".so.12")};
    // CUDA 13's libraries need a CUDA 13 driver, and do not support GPUs older than Turing.
    if (driver.version >= 13000 && card.architecture >= 75) {
      names.insert(names.begin(), absl::StrCat(stem, ".so.13"));
    }
    return names;
  };
  LARDER_ASSIGN_OR_RETURN(
      Compiler compiler, Compiler::Load(files(options.nvrtc_library, "libnvrtc"), card.architecture,
                                        {.folder = options.cache_dir, .warn = options.warn}));
  LARDER_ASSIGN_OR_RETURN(auto blas, LoadBlas(files(options.cublas_library, "libcublas")));
  return Toolkit{std::move(compiler), std::move(blas)};
}

class CudaContext final : public Context {
 public:
  CudaContext(std::unique_ptr<Gpu> gpu, Toolkit toolkit, size_t kept_bytes)
      : gpu_(std::move(gpu)),
        blas_(std::move(toolkit.blas)),
        properties_{.name = absl::StrCat("cuda:", gpu_->card().ordinal),
                    .alignment = MemoryPool::kAlignment,
                    .slot_alignment = alignof(float)},
        functions_(*gpu_, std::move(toolkit.compiler)),
        device_memory_(*gpu_, MemoryPool::Kind::kDevice, kept_bytes),
        pinned_memory_(*gpu_, MemoryPool::Kind::kPinned, kept_bytes) {}

  absl::Status Start() {
    LARDER_ASSIGN_OR_RETURN(row_functions_, RowFunctions::Load(functions_));
    LARDER_ASSIGN_OR_RETURN(default_stream_, CreateStream());
    return absl::OkStatus();
  }

  FunctionLoader& functions() { return functions_; }
  const RowFunctions& row_functions() const { return row_functions_; }

  const DeviceProperties& properties() const override { return properties_; }
  absl::Status MakeCurrent() override { return gpu_->MakeCurrent(); }
  Stream& default_stream() override { return *default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return CudaStream::Create(*gpu_, *blas_, *this);
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override { return CreateCudaEvent(*gpu_); }
  absl::StatusOr<Buffer> Allocate(size_t size) override { return device_memory_.Allocate(size); }
  absl::StatusOr<Buffer> AllocateHost(size_t size) override {
    return pinned_memory_.Allocate(size);
  }

  absl::StatusOr<size_t> AvailableMemory() override {
    size_t free = 0;
    size_t total = 0;
    LARDER_RETURN_IF_ERROR(gpu_->Call(&Driver::get_memory_info, &free, &total));
    return free + device_memory_.kept_bytes();
  }

 private:
  const std::unique_ptr<Gpu> gpu_;
  const std::shared_ptr<const BlasLibrary> blas_;
  const DeviceProperties properties_;
  FunctionLoader functions_;
  // Owned here, because the default stream's work may outlive the RowKernels object.
  RowFunctions row_functions_;
  MemoryPool device_memory_;
  MemoryPool pinned_memory_;
  // Declared last, so that its work ends before the other members are destroyed.
  std::unique_ptr<Stream> default_stream_;
};

absl::StatusOr<int> CountCards(const Driver& driver) {
  int count = 0;
  LARDER_RETURN_IF_ERROR(driver.Call(&Driver::count_devices, &count));
  if (count == 0) return absl::FailedPreconditionError("NVIDIA's driver finds no GPU");
  return count;
}

absl::StatusOr<Device> Open(const CudaOptions& options, int ordinal) {
  LARDER_ASSIGN_OR_RETURN(Driver driver, Driver::Load(options.driver_library));
  LARDER_ASSIGN_OR_RETURN(const int count, CountCards(driver));
  if (ordinal < 0 || ordinal >= count) {
    return absl::NotFoundError(absl::StrCat("no such GPU; the last is cuda:", count - 1));
  }
  LARDER_ASSIGN_OR_RETURN(Card card, Card::Describe(driver, ordinal));
  LARDER_ASSIGN_OR_RETURN(Toolkit toolkit, LoadToolkit(options, driver, card));
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Gpu> gpu, Gpu::Open(std::move(driver), std::move(card)));
  auto owned =
      std::make_unique<CudaContext>(std::move(gpu), std::move(toolkit), options.kept_bytes);
  CudaContext& context = *owned;
  LARDER_RETURN_IF_ERROR(context.Start());
  // Every card runs every kernel, so a program does not depend on the card.
  return Device{.context = std::move(owned),
                .row_kernels = MakeRowKernels(context.row_functions()),
                .compute_kernels = MakeComputeKernels(context, context.functions()),
                .features = "cuda"};
}

absl::StatusOr<std::vector<DeviceInfo>> List(const CudaOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Driver driver, Driver::Load(options.driver_library));
  LARDER_ASSIGN_OR_RETURN(const int count, CountCards(driver));
  std::vector<DeviceInfo> devices;
  absl::Status first_error;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    LARDER_ASSIGN_OR_RETURN(const Card card, Card::Describe(driver, ordinal));
    const absl::Status status = LoadToolkit(options, driver, card).status();
    first_error.Update(status);
    if (!status.ok()) continue;
    devices.push_back({ordinal, absl::StrCat(card.name, ", sm_", card.architecture), card.memory});
  }
  if (devices.empty()) return first_error;
  return devices;
}

}  // namespace
}  // namespace larder::cuda

namespace larder {

Backend CudaBackend(CudaOptions options) {
  return {.kind = "cuda",
          .open = [options](int ordinal, ThreadPool&) { return cuda::Open(options, ordinal); },
          .list = [options] { return cuda::List(options); }};
}

}  // namespace larder
