#include "device/cuda/blas.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cublas_v2.h"
#include "device/cuda/import.h"

namespace larder::cuda {

struct BlasLibrary {
  template <typename Function, typename... Arguments>
  absl::Status Call(const Gpu& gpu, Import<Function> BlasLibrary::* function,
                    Arguments... arguments) const {
    return gpu.RunInContext([&] {
      const cublasStatus_t result = (this->*function).call(arguments...);
      if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
      return absl::Status(result == CUBLAS_STATUS_ALLOC_FAILED
                              ? absl::StatusCode::kResourceExhausted
                              : absl::StatusCode::kInternal,
                          absl::StrCat((this->*function).name, ": ", get_status_name.call(result)));
    });
  }

  SharedLibrary library;

  LARDER_IMPORT(get_status_name, cublasGetStatusName);
  LARDER_IMPORT(create, cublasCreate);
  LARDER_IMPORT(destroy, cublasDestroy);
  LARDER_IMPORT(set_stream, cublasSetStream);
  LARDER_IMPORT(set_workspace, cublasSetWorkspace);
  LARDER_IMPORT(set_math_mode, cublasSetMathMode);
  LARDER_IMPORT(multiply, cublasSgemm);
  LARDER_IMPORT(multiply_batches, cublasSgemmStridedBatched);
};

absl::StatusOr<std::shared_ptr<const BlasLibrary>> LoadBlas(absl::Span<const std::string> files) {
  auto blas = std::make_shared<const BlasLibrary>(BlasLibrary{SharedLibrary("cuBLAS", files)});
  LARDER_RETURN_IF_ERROR(blas->library.status());
  return blas;
}

absl::StatusOr<std::unique_ptr<Blas>> Blas::Create(const BlasLibrary& library, const Gpu& gpu,
                                                   Context& context, CUstream stream) {
  constexpr size_t kWorkspaceBytes = size_t{4} << 20;
  std::unique_ptr<Blas> blas(new Blas(library, gpu));
  LARDER_ASSIGN_OR_RETURN(blas->workspace_, context.Allocate(kWorkspaceBytes));
  cublasHandle_t handle = nullptr;
  LARDER_RETURN_IF_ERROR(library.Call(gpu, &BlasLibrary::create, &handle));
  blas->handle_ = handle;
  // The default mode lets environment variables switch to TF32 or to emulation.
  LARDER_RETURN_IF_ERROR(
      library.Call(gpu, &BlasLibrary::set_math_mode, handle, CUBLAS_PEDANTIC_MATH));
  // In this order, since setting the stream resets the workspace.
  LARDER_RETURN_IF_ERROR(library.Call(gpu, &BlasLibrary::set_stream, handle, stream));
  LARDER_RETURN_IF_ERROR(library.Call(gpu, &BlasLibrary::set_workspace, handle,
                                      blas->workspace_.data(), kWorkspaceBytes));
  return blas;
}

Blas::~Blas() {
  if (handle_ != nullptr) library_.Call(gpu_, &BlasLibrary::destroy, handle_).IgnoreError();
}

absl::Status Blas::Multiply(const Gemm& gemm) {
  const auto& [m, n, k, batches, a, b, c] = gemm;
  const cublasOperation_t on_a = a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t on_b = b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  const float one = 1;
  const float zero = 0;  // With a beta of zero, cuBLAS does not read the output.
  if (batches == 1) {
    return library_.Call(gpu_, &BlasLibrary::multiply, handle_, on_a, on_b, m, n, k, &one, a.data,
                         a.leading_size, b.data, b.leading_size, &zero, c.data, c.leading_size);
  }
  return library_.Call(gpu_, &BlasLibrary::multiply_batches, handle_, on_a, on_b, m, n, k, &one,
                       a.data, a.leading_size, a.batch_stride, b.data, b.leading_size,
                       b.batch_stride, &zero, c.data, c.leading_size, c.batch_stride, batches);
}

}  // namespace larder::cuda
