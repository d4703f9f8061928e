// Multiplies matrices with cuBLAS, in full float32 precision and never in TF32.

#ifndef LARDER_DEVICE_CUDA_BLAS_H_
#define LARDER_DEVICE_CUDA_BLAS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/cuda/driver.h"

struct cublasContext;

namespace larder::cuda {

// Describes `batches` products c = a * b of column-major matrices, as in BLAS. No size may be zero.
struct Gemm {
  struct Operand {
    float* data = nullptr;
    bool transposed = false;  // Always false for the output.
    int leading_size = 0;
    int64_t batch_stride = 0;
  };

  int m = 0;
  int n = 0;
  int k = 0;
  int batches = 0;
  Operand a;
  Operand b;
  Operand c;
};

struct BlasLibrary;

// FailedPrecondition if none of `files` is cuBLAS.
absl::StatusOr<std::shared_ptr<const BlasLibrary>> LoadBlas(absl::Span<const std::string> files);

// A cuBLAS handle and workspace for one stream. Each stream has its own, so that results do not
// depend on other streams' work. Destroy it after its work has ended, and before the arguments of
// Create. Not thread-safe.
class Blas {
 public:
  static absl::StatusOr<std::unique_ptr<Blas>> Create(const BlasLibrary& library, const Gpu& gpu,
                                                      Context& context, CUstream stream);

  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  absl::Status Multiply(const Gemm& gemm);

 private:
  Blas(const BlasLibrary& library, const Gpu& gpu) : library_(library), gpu_(gpu) {}

  const BlasLibrary& library_;
  const Gpu& gpu_;
  Buffer workspace_;
  cublasContext* handle_ = nullptr;
};

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_BLAS_H_
