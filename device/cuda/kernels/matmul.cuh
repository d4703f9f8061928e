// A tiled CUDA matrix multiplication, for the types and layouts that cuBLAS is not used for.

#ifndef LARDER_DEVICE_CUDA_KERNELS_MATMUL_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_MATMUL_CUH_

#include "device/cuda/kernels/walk.cuh"

namespace larder::cuda {

static_assert(kTileSize * kTileSize == kBlockSize);

template <typename T>
__device__ T& ElementOf(DeviceAddress start, const MatrixStrides& matrix, Int row, Int column) {
  return At<T>(start, row * matrix.row_stride + column * matrix.column_stride);
}

// A block computes one tile of the output at a time, a thread for each element.
template <typename T>
__device__ void MultiplyMatrices(const MatMulArguments& arguments) {
  __shared__ T a[kTileSize][kTileSize];
  __shared__ T b[kTileSize][kTileSize];
  const int y = threadIdx.x / kTileSize;
  const int x = threadIdx.x % kTileSize;
  const Int tiles_across = CeilDiv(arguments.n, kTileSize);
  const Int tiles = tiles_across * CeilDiv(arguments.m, kTileSize);
  for (Int tile = blockIdx.x; tile < tiles * arguments.batches.steps; tile += gridDim.x) {
    const WalkCursor<3> batch(arguments.batches, arguments.operands, tile / tiles);
    const Int row = tile % tiles / tiles_across * kTileSize + y;
    const Int column = tile % tiles_across * kTileSize + x;
    T sum = 0;
    for (Int first = 0; first < arguments.k; first += kTileSize) {
      a[y][x] = row < arguments.m && first + x < arguments.k
                    ? ElementOf<T>(batch.AddressOf<T>(1), arguments.matrices[1], row, first + x)
                    : T{0};
      b[y][x] = first + y < arguments.k && column < arguments.n
                    ? ElementOf<T>(batch.AddressOf<T>(2), arguments.matrices[2], first + y, column)
                    : T{0};
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kTileSize; ++i) {
        if constexpr (kIsReal<T>) {
          sum = fma(a[y][i], b[i][x], sum);
        } else {
          sum = Add(sum, Mul(a[y][i], b[i][x]));
        }
      }
      __syncthreads();
    }
    if (row < arguments.m && column < arguments.n) {
      ElementOf<T>(batch.AddressOf<T>(0), arguments.matrices[0], row, column) = sum;
    }
  }
}

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_MATMUL_CUH_
