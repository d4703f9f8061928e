// Compiles a CUDA kernel's source to a cubin at run time with NVRTC, and keeps the cubin in the
// compile cache.

#ifndef LARDER_DEVICE_CUDA_COMPILER_H_
#define LARDER_DEVICE_CUDA_COMPILER_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cache/compile/compile_cache.h"
#include "cache/compile/key.h"
#include "device/cuda/kernel_source.h"

namespace larder::cuda {

// Thread-safe.
class Compiler {
 public:
  // `architecture` is 90 for sm_90. FailedPrecondition if none of `files` is NVRTC, or if it cannot
  // compile for such a card.
  static absl::StatusOr<Compiler> Load(absl::Span<const std::string> files, int architecture,
                                       CompileCacheOptions cache);

  // Internal, with the start of NVRTC's log, if the source does not compile.
  absl::StatusOr<std::string> Compile(const KernelSource& source) const;

 private:
  struct Nvrtc;

  explicit Compiler(CompileCacheOptions cache) : cache_(std::move(cache)) {}

  absl::StatusOr<Sections> RunNvrtc(const KernelSource& source) const;

  CompileCache cache_;
  std::shared_ptr<const Nvrtc> nvrtc_;
  std::vector<std::string> options_;
  CompileKey key_;  // Every part of the cache key except the kernel's source.
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_COMPILER_H_
