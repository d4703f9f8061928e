// Implements Stream and Event for CUDA.
//
// A Stream must skip all work after a failure, but CUDA cannot skip queued work, and a fault in a
// kernel ruins the context. So the failure is kept on the host, which queues nothing after it.
// After launching a kernel that may find a bad operand, the host waits for the kernel's report
// before it queues more work.

#ifndef LARDER_DEVICE_CUDA_STREAM_H_
#define LARDER_DEVICE_CUDA_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/context.h"
#include "device/cuda/blas.h"
#include "device/cuda/driver.h"
#include "device/cuda/function.h"
#include "device/cuda/kernels/arguments.h"

namespace larder::cuda {

// The size of a launch, in blocks. Kernels use grid-stride loops, so a stream may launch fewer
// columns than are asked for.
struct Grid {
  static Grid ForThreads(int64_t threads) { return {(threads + kBlockSize - 1) / kBlockSize}; }

  int64_t columns = 0;
  int rows = 1;
};

// `gpu` must outlive the event.
absl::StatusOr<std::unique_ptr<Event>> CreateCudaEvent(const Gpu& gpu);

class CudaStream final : public Stream {
 public:
  // The arguments outlive the stream, which takes its memory from `context`.
  static absl::StatusOr<std::unique_ptr<CudaStream>> Create(const Gpu& gpu, const BlasLibrary& blas,
                                                            Context& context);

  // `stream` must come from a CUDA context.
  static CudaStream& From(Stream& stream);

  ~CudaStream() override;

  void Copy(CopyKind kind, void* to, const void* from, size_t size) override;
  void Record(Event& event) override;
  void Wait(Event& event) override;
  absl::Status Synchronize() override;

  // `arguments` is the kernel's one parameter, and is read before the call returns. An empty grid
  // does nothing.
  void Launch(const Function& function, Grid grid, const void* arguments);

  // Like Launch, but waits for the kernel, and fails the stream if the kernel reports a Failure.
  // `failure` is the member of `arguments` that receives the report's address. A kernel that fails
  // is run a second time, to fill in the report.
  void LaunchAndCheck(const Function& function, Grid grid, const void* arguments,
                      DeviceAddress& failure);

  void Multiply(const Gemm& gemm);

  void Fail(const absl::Status& status) { failure_.Update(status); }

 private:
  CudaStream(const Gpu& gpu, const BlasLibrary& blas, Context& context, CUstream handle)
      : gpu_(gpu), blas_library_(blas), context_(context), handle_(handle) {}

  absl::Status AllocateReport();
  void Drain() { Fail(gpu_.Call(&Driver::synchronize_stream, handle_)); }

  const Gpu& gpu_;
  const BlasLibrary& blas_library_;
  Context& context_;
  CUstream handle_;
  absl::Status failure_;

  // These are created on first use, because a stream that only copies needs none of them.
  std::unique_ptr<Blas> blas_;
  Buffer report_;
  Buffer report_on_host_;
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_STREAM_H_
