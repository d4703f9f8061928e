// The "cuda" device: an NVIDIA GPU. See docs/reference/cuda.md.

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
  // Hears of trouble with that folder.
  std::function<void(std::string_view)> warn;

  // As dlopen takes them. An empty name stands for the library of CUDA 13 or else of CUDA 12, as
  // far as the driver and the card can use it.
  std::string driver_library = "libcuda.so.1";
  std::string nvrtc_library;
  std::string cublas_library;

  // How much freed device memory is kept for reuse, and again how much pinned memory.
  size_t kept_bytes = size_t{256} << 20;
};

// Opens no library until `open` or `list` is called. Both fail with FailedPrecondition, naming the
// cause, if a library is missing or there is no GPU that can be used.
Backend CudaBackend(CudaOptions options = {});

}  // namespace larder

#endif  // LARDER_DEVICE_CUDA_BACKEND_H_
