// Compiles CUDA kernels and loads them on a GPU, ready to be launched.

#ifndef LARDER_DEVICE_CUDA_FUNCTION_H_
#define LARDER_DEVICE_CUDA_FUNCTION_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "device/cuda/compiler.h"
#include "device/cuda/driver.h"
#include "device/cuda/kernel_source.h"

namespace larder::cuda {

// A loaded kernel, which keeps its CUDA module loaded. Release it after its launches have ended,
// and before its Gpu is destroyed.
using Function = std::shared_ptr<CUfunc_st>;

// Thread-safe. `gpu` outlives it.
class FunctionLoader {
 public:
  FunctionLoader(const Gpu& gpu, Compiler compiler) : gpu_(gpu), compiler_(std::move(compiler)) {}

  // Kernels with equal sources share one module for as long as any of them is in use.
  absl::StatusOr<Function> Load(const KernelSource& source);

 private:
  const Gpu& gpu_;
  const Compiler compiler_;

  std::mutex mutex_;
  std::map<std::string, Function::weak_type> by_source_;
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_FUNCTION_H_
