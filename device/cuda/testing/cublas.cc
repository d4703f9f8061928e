// The double of cuBLAS. It refuses a handle that could round to TF32 or share a workspace.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "cublas_v2.h"
#include "device/cuda/testing/machine.h"
#include "device/cuda/testing/memory.h"

struct cublasContext : larder::cuda_double::Object {  // NOLINT(readability-identifier-naming)
  CUstream stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
  CUdeviceptr workspace = 0;
  size_t workspace_size = 0;
};

namespace larder::cuda_double {
namespace {

cublasStatus_t ResultOf(const ApiCall& call) {
  return call.fails() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

// A matrix operand as it lies in memory: column-major, before any transposition.
struct BlasMatrix {
  BlasMatrix(const float* start, cublasOperation_t operation, int used_rows, int used_columns,
             int leading, int64_t stride)
      : data(start),
        transposed(operation != CUBLAS_OP_N),
        rows(transposed ? used_columns : used_rows),
        columns(transposed ? used_rows : used_columns),
        leading_size(leading),
        batch_stride(stride) {
    if (std::min(rows, columns) < 1) Violation("a product without elements is not imitated");
    if (leading_size < rows) Violation("a leading dimension is less than its matrix's rows");
  }

  float* Locate(CUcontext context, int64_t batch) const {
    const auto address = reinterpret_cast<CUdeviceptr>(data + batch * batch_stride);
    const size_t size = ((columns - 1) * leading_size + rows) * sizeof(float);
    return reinterpret_cast<float*>(Translate(context, address, size, sizeof(float)));
  }

  int64_t OffsetOf(int64_t row, int64_t column) const {
    return transposed ? column + row * leading_size : row + column * leading_size;
  }

  const float* data;
  bool transposed;
  int64_t rows;
  int64_t columns;
  int64_t leading_size;
  int64_t batch_stride;
};

cublasStatus_t Multiply(const ApiCall& call, cublasHandle_t handle, const BlasMatrix& a,
                        const BlasMatrix& b, const BlasMatrix& c, float alpha, float beta,
                        int batches) {
  if (call.Use(handle).mode != CUBLAS_PEDANTIC_MATH) Violation("a product may use TF32");
  if (handle->workspace == 0) Violation("a product has no workspace of its own");
  if (call.fails()) return ResultOf(call);
  call.Use(handle->stream).Queue([=, state = *handle] {
    if (!handle->alive) Violation("use after free: a queued product's handle is destroyed");
    *Translate(state.context, state.workspace, state.workspace_size, 256) = {};
    const int64_t depth = a.transposed ? a.rows : a.columns;
    for (int batch = 0; batch < batches; ++batch) {
      const float* const left = a.Locate(state.context, batch);
      const float* const right = b.Locate(state.context, batch);
      float* const output = c.Locate(state.context, batch);
      for (int64_t j = 0; j < c.columns; ++j) {
        std::vector<double> sums(c.rows);
        for (int64_t l = 0; l < depth; ++l) {
          const double factor = right[b.OffsetOf(l, j)];
          for (int64_t i = 0; i < c.rows; ++i) sums[i] += left[a.OffsetOf(i, l)] * factor;
        }
        for (int64_t i = 0; i < c.rows; ++i) {
          float& cell = output[c.OffsetOf(i, j)];
          cell = alpha * static_cast<float>(sums[i]) + (beta == 0 ? 0 : beta * cell);
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

extern "C" {

const char* cublasGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_EXECUTION_FAILED ? "CUBLAS_STATUS_EXECUTION_FAILED" : "?";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const ApiCall call(__func__);
  if (!call.fails()) *handle = Create<cublasContext>("cuBLAS handle", call.context());
  return ResultOf(call);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const ApiCall call(__func__);
  call.Use(handle).alive = false;
  return ResultOf(call);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  const ApiCall call(__func__);
  if (call.fails()) return ResultOf(call);
  call.Use(handle).stream = &call.Use(stream);
  handle->workspace = 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t size) {
  const ApiCall call(__func__);
  if (call.fails()) return ResultOf(call);
  call.Use(handle).workspace = reinterpret_cast<CUdeviceptr>(workspace);
  handle->workspace_size = size;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  const ApiCall call(__func__);
  if (!call.fails()) call.Use(handle).mode = mode;
  return ResultOf(call);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                           int m, int n, int k, const float* alpha, const float* a, int lda,
                           const float* b, int ldb, const float* beta, float* c, int ldc) {
  return Multiply(ApiCall(__func__), handle, {a, on_a, m, k, lda, 0}, {b, on_b, k, n, ldb, 0},
                  {c, CUBLAS_OP_N, m, n, ldc, 0}, *alpha, *beta, 1);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long stride_a, const float* b, int ldb,
                                         long long stride_b, const float* beta, float* c, int ldc,
                                         long long stride_c, int batches) {
  return Multiply(ApiCall(__func__), handle, {a, on_a, m, k, lda, stride_a},
                  {b, on_b, k, n, ldb, stride_b}, {c, CUBLAS_OP_N, m, n, ldc, stride_c}, *alpha,
                  *beta, batches);
}

}  // extern "C"

}  // namespace larder::cuda_double
