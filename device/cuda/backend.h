// The "cuda" backend, which runs models on NVIDIA GPUs. Pass it to OpenDevice; device/device.h
// states ownership and thread safety. See docs/reference/cuda.md.

#ifndef LARDER_DEVICE_CUDA_BACKEND_H_
#define LARDER_DEVICE_CUDA_BACKEND_H_

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "device/device.h"

namespace larder {

struct CudaOptions {
  // The compile cache's folder, for compiled kernels. If empty, each process compiles its own.
  std::string cache_dir;
  // Called with a warning for each problem with the compile cache's folder.
  std::function<void(std::string_view)> warn;

  // The libraries' file names, as dlopen takes them. An empty name selects CUDA 13's library if the
  // driver and the GPU support it, and otherwise, or if it is missing, CUDA 12's.
  std::string driver_library = "libcuda.so.1";
  std::string nvrtc_library;
  std::string cublas_library;

  // How many bytes of freed device memory are kept for reuse. The same limit applies separately to
  // pinned host memory.
  size_t kept_bytes = size_t{256} << 20;
};

// Opens no library until `open` or `list` is called. Both fail with FailedPrecondition, naming the
// cause, if a library is missing or there is no GPU that can be used.
Backend CudaBackend(CudaOptions options = {});

}  // namespace larder

#endif  // LARDER_DEVICE_CUDA_BACKEND_H_
