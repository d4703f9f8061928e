#include "device/cuda/stream.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::cuda {
namespace {

// Several times as many blocks as a multiprocessor can run at once, which balances uneven work.
constexpr int64_t kBlocksPerMultiprocessor = 32;

class CudaEvent final : public Event {
 public:
  CudaEvent(const Gpu& gpu, CUevent handle) : gpu_(gpu), handle_(handle) {}
  ~CudaEvent() override { gpu_.Call(&Driver::destroy_event, handle_).IgnoreError(); }

  bool IsReached() override {
    CUresult result = CUDA_SUCCESS;
    gpu_.RunInContext([&] {
          result = gpu_.driver().query_event.call(handle_);
          return absl::OkStatus();
        })
        .IgnoreError();
    // Any other error means that no more work will run. The event then counts as reached, and
    // Synchronize returns the error.
    return result != CUDA_ERROR_NOT_READY;
  }

  absl::Status Synchronize() override {
    std::unique_lock lock(mutex_);
    absl::Status status = failure_;
    lock.unlock();
    status.Update(gpu_.Call(&Driver::synchronize_event, handle_));
    return status;
  }

  // Records the event on `stream`, whose failure so far is `failure`. Returns `failure` if it is an
  // error, and otherwise the status of the recording.
  absl::Status RecordOn(CUstream stream, absl::Status failure) {
    const std::scoped_lock lock(mutex_);
    if (const absl::Status status = gpu_.Call(&Driver::record_event, handle_, stream);
        !status.ok()) {
      failure.Update(status);
      // An event that was not recorded looks reached, so wait until the work really has ended.
      gpu_.Call(&Driver::synchronize_stream, stream).IgnoreError();
    }
    return failure_ = std::move(failure);
  }

  // Makes `stream` wait for the event. Returns the failure that `stream` inherits.
  absl::Status EnqueueWaitOn(CUstream stream) {
    const std::scoped_lock lock(mutex_);
    const absl::Status status =
        gpu_.Call(&Driver::wait_for_event, stream, handle_, unsigned{CU_EVENT_WAIT_DEFAULT});
    // If the wait cannot be queued, wait on the host. A caller that synchronises the stream assumes
    // that the event has been reached.
    if (!status.ok()) gpu_.Call(&Driver::synchronize_event, handle_).IgnoreError();
    return failure_.ok() ? status : failure_;
  }

 private:
  const Gpu& gpu_;
  CUevent handle_;
  std::mutex mutex_;
  absl::Status failure_;
};

absl::Status StatusOf(const Failure& failure) {
  if (failure.cause == Failure::Cause::kDivisionByZero) {
    return absl::InvalidArgumentError("integer division by zero");
  }
  return absl::OutOfRangeError(
      absl::StrCat("index ", failure.index, " is out of range for an axis of size ", failure.size));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Event>> CreateCudaEvent(const Gpu& gpu) {
  CUevent handle = nullptr;
  LARDER_RETURN_IF_ERROR(
      gpu.Call(&Driver::create_event, &handle, unsigned{CU_EVENT_DISABLE_TIMING}));
  return std::make_unique<CudaEvent>(gpu, handle);
}

absl::StatusOr<std::unique_ptr<CudaStream>> CudaStream::Create(const Gpu& gpu,
                                                               const BlasLibrary& blas,
                                                               Context& context) {
  CUstream handle = nullptr;
  // The stream does not synchronise with the null stream, which other code in the process may use.
  LARDER_RETURN_IF_ERROR(
      gpu.Call(&Driver::create_stream, &handle, unsigned{CU_STREAM_NON_BLOCKING}));
  return std::unique_ptr<CudaStream>(new CudaStream(gpu, blas, context, handle));
}

CudaStream& CudaStream::From(Stream& stream) {
  auto* own = dynamic_cast<CudaStream*>(&stream);
  CHECK(own != nullptr) << "a CUDA kernel was given another kind of device's stream";
  return *own;
}

CudaStream::~CudaStream() {
  Drain();
  blas_.reset();
  gpu_.Call(&Driver::destroy_stream, handle_).IgnoreError();
}

void CudaStream::Copy(CopyKind kind, void* to, const void* from, size_t size) {
  if (!failure_.ok() || size == 0) return;
  switch (kind) {
    case CopyKind::kHostToDevice:
      return Fail(gpu_.Call(&Driver::upload, AddressOf(to), from, size, handle_));
    case CopyKind::kDeviceToHost:
      return Fail(gpu_.Call(&Driver::download, to, AddressOf(from), size, handle_));
    case CopyKind::kDeviceToDevice:
      return Fail(gpu_.Call(&Driver::copy, AddressOf(to), AddressOf(from), size, handle_));
  }
}

void CudaStream::Record(Event& event) {
  Fail(dynamic_cast<CudaEvent&>(event).RecordOn(handle_, failure_));
}

void CudaStream::Wait(Event& event) {
  Fail(dynamic_cast<CudaEvent&>(event).EnqueueWaitOn(handle_));
}

absl::Status CudaStream::Synchronize() {
  Drain();
  return std::exchange(failure_, absl::OkStatus());
}

void CudaStream::Launch(const Function& function, Grid grid, const void* arguments) {
  if (!failure_.ok() || grid.columns == 0 || grid.rows == 0) return;
  const auto columns = static_cast<unsigned>(
      std::min(grid.columns, kBlocksPerMultiprocessor * gpu_.card().multiprocessors));
  void* parameters[] = {const_cast<void*>(arguments)};
  Fail(gpu_.Call(&Driver::launch, function.get(), columns, static_cast<unsigned>(grid.rows), 1U,
                 unsigned{kBlockSize}, 1U, 1U, /*dynamic shared memory*/ 0U, handle_, parameters,
                 nullptr));
}

absl::Status CudaStream::AllocateReport() {
  if (report_.size() > 0) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(report_on_host_, context_.AllocateHost(sizeof(Failure)));
  LARDER_ASSIGN_OR_RETURN(report_, context_.Allocate(sizeof(Failure)));
  return absl::OkStatus();
}

void CudaStream::LaunchAndCheck(const Function& function, Grid grid, const void* arguments,
                                DeviceAddress& failure) {
  if (grid.columns == 0) return;
  Fail(AllocateReport());
  if (!failure_.ok()) return;
  failure = AddressOf(report_.data());
  Fail(gpu_.Call(&Driver::fill, failure, uint8_t{0xFF}, sizeof(Failure), handle_));
  Failure report = {};
  const auto finds_failure = [&] {
    Launch(function, grid, arguments);
    Copy(CopyKind::kDeviceToHost, report_on_host_.data(), report_.data(), sizeof(report));
    Drain();
    std::memcpy(&report, report_on_host_.data(), sizeof(report));
    return failure_.ok() && report.place != Failure::kNowhere;
  };
  if (!finds_failure()) return;
  if (finds_failure()) Fail(StatusOf(report));
}

void CudaStream::Multiply(const Gemm& gemm) {
  if (!failure_.ok()) return;
  if (blas_ == nullptr) {
    auto blas = Blas::Create(blas_library_, gpu_, context_, handle_);
    if (!blas.ok()) return Fail(blas.status());
    blas_ = *std::move(blas);
  }
  Fail(blas_->Multiply(gemm));
}

}  // namespace larder::cuda
