// The base class of the CPU's compute kernels. It skips a launch if the stream has failed or the
// output is empty, and reports a kernel's error to the stream.

#ifndef LARDER_DEVICE_CPU_COMPUTE_KERNEL_H_
#define LARDER_DEVICE_CPU_COMPUTE_KERNEL_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/cpu/stream.h"
#include "device/tensor.h"

namespace larder {

class CpuKernel : public Kernel {
 public:
  explicit CpuKernel(ThreadPool& pool) : pool_(pool) {}

  void Launch(Stream& stream, absl::Span<const TensorView> inputs,
              const TensorView& output) const final {
    CpuStream& host = CpuStream::From(stream);
    if (!host.failed() && output.element_count() > 0) host.Report(Run(inputs, output));
  }

 protected:
  ThreadPool& pool() const { return pool_; }

 private:
  // Computes the output, which has at least one element.
  virtual absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const = 0;

  ThreadPool& pool_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_KERNEL_H_
