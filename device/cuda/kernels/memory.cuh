// Helpers that all CUDA kernels share: loading and storing global memory, numbering the threads of
// a grid, and reporting a bad operand.

#ifndef LARDER_DEVICE_CUDA_KERNELS_MEMORY_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_MEMORY_CUH_

#include "device/cuda/kernels/arguments.h"

namespace larder::cuda {

// Addresses are computed as integers, so the compiler has to be told that they are global.
template <typename T>
__device__ T& At(DeviceAddress address) {
  return *static_cast<T*>(__cvta_global_to_generic(address));
}

template <typename T>
__device__ DeviceAddress Advance(DeviceAddress address, Int elements) {
  return address + static_cast<DeviceAddress>(elements) * sizeof(T);
}

template <typename T>
__device__ T& At(DeviceAddress address, Int index) {
  return At<T>(Advance<T>(address, index));
}

template <typename T>
struct alignas(sizeof(T) < 4 ? kQuadSize * sizeof(T) : 16) Quad {
  __device__ T& operator[](int i) { return elements[i]; }
  __device__ const T& operator[](int i) const { return elements[i]; }

  T elements[kQuadSize];
};

// How many of `left` elements the next quad holds.
__device__ inline int QuadCount(Int left) {
  return left < kQuadSize ? static_cast<int>(left) : kQuadSize;
}

template <typename T>
__device__ bool IsOneVector(DeviceAddress address, Int stride, int count) {
  return stride == 1 && count == kQuadSize && address % alignof(Quad<T>) == 0;
}

// The first `count` elements are read, and the rest are zero.
template <typename T>
__device__ Quad<T> LoadQuad(DeviceAddress address, Int stride, int count) {
  if (IsOneVector<T>(address, stride, count)) return At<Quad<T>>(address);
  Quad<T> quad = {};
#pragma unroll
  for (int i = 0; i < kQuadSize; ++i) {
    if (i < count) quad[i] = At<T>(address, i * stride);
  }
  return quad;
}

template <typename T>
__device__ void StoreQuad(DeviceAddress address, Int stride, int count, const Quad<T>& quad) {
  if (IsOneVector<T>(address, stride, count)) {
    At<Quad<T>>(address) = quad;
    return;
  }
#pragma unroll
  for (int i = 0; i < kQuadSize; ++i) {
    if (i < count) At<T>(address, i * stride) = quad[i];
  }
}

__device__ inline Int ThreadInGrid() { return Int{blockIdx.x} * kBlockSize + threadIdx.x; }
__device__ inline Int ThreadsInGrid() { return Int{gridDim.x} * kBlockSize; }
__device__ inline Int CeilDiv(Int a, Int b) { return (a + b - 1) / b; }

// Reports a bad operand in the Failure at `record`. A thread calls this at most once, for the
// lowest `place` at which its work fails.
__device__ inline void Fail(DeviceAddress record, Int place, Failure::Cause cause, Int index = 0,
                            Int size = 0) {
  Failure& failure = At<Failure>(record);
  const auto mine = static_cast<unsigned long long>(place);
  if (atomicMin(&failure.place, mine) != mine) return;
  failure.cause = cause;
  failure.index = index;
  failure.size = size;
}

__device__ inline bool IsInAxis(Int index, Int size) {
  return size > 0 && index >= -size && index < size;
}

__device__ inline Int WrapIndex(Int index, Int size) { return index < 0 ? index + size : index; }

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_MEMORY_CUH_
