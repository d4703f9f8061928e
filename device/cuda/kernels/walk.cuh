// Device code for the CUDA kernels that loop over every element of their output. A Walk (see
// arguments.h) describes such a loop. This file has the gather kernel, and the cursor with which
// the generated elementwise kernels find their operands' elements.

#ifndef LARDER_DEVICE_CUDA_KERNELS_WALK_CUH_
#define LARDER_DEVICE_CUDA_KERNELS_WALK_CUH_

#include "device/cuda/kernels/arithmetic.cuh"
#include "device/cuda/kernels/memory.cuh"

namespace larder::cuda {

// Where one step of a walk lies in each operand.
template <int kOperands>
class WalkCursor {
 public:
  __device__ WalkCursor(const Walk& walk, const StridedOperand (&operands)[kOperands], Int step)
      : operands_(operands) {
    Int rest = walk.rank == 1 ? 0 : step / walk.steps_per_row;
    const Int first = (step - rest * walk.steps_per_row) * walk.width;
    count_ = walk.width == 1 ? 1 : QuadCount(walk.sizes[0] - first);
#pragma unroll
    for (int i = 0; i < kOperands; ++i) offsets_[i] = first * operands[i].strides[0];
    for (int axis = 1; axis < walk.rank; ++axis) {
      const Int outer = axis + 1 == walk.rank ? 0 : rest / walk.sizes[axis];
      const Int position = rest - outer * walk.sizes[axis];
#pragma unroll
      for (int i = 0; i < kOperands; ++i) offsets_[i] += position * operands[i].strides[axis];
      rest = outer;
    }
  }

  __device__ int count() const { return count_; }
  __device__ Int stride(int operand) const { return operands_[operand].strides[0]; }
  __device__ Int Offset(int operand, int i) const {
    return offsets_[operand] + i * stride(operand);
  }

  template <typename T>
  __device__ DeviceAddress AddressOf(int operand) const {
    return Advance<T>(operands_[operand].address, offsets_[operand]);
  }

  template <typename T>
  __device__ Quad<T> Load(int operand) const {
    return LoadQuad<T>(AddressOf<T>(operand), stride(operand), count_);
  }

  template <typename T>
  __device__ void StoreOutput(const Quad<T>& quad) const {
    StoreQuad(AddressOf<T>(0), stride(0), count_, quad);
  }

 private:
  const StridedOperand* operands_;
  Int offsets_[kOperands];
  int count_;
};

template <typename T>
__device__ void GatherElements(const GatherArguments& arguments) {
  constexpr int kData = 1;
  constexpr int kIndices = 2;
  const Int size = arguments.axis_size;
  for (Int step = ThreadInGrid(); step < arguments.walk.steps; step += ThreadsInGrid()) {
    const WalkCursor<3> at(arguments.walk, arguments.operands, step);
    // If the whole quad has the same index, its elements may be loaded as one vector.
    const bool shares_index = at.stride(kIndices) == 0;
    const int index_count = shares_index ? 1 : at.count();
    const Quad<Int> indices =
        LoadQuad<Int>(at.AddressOf<Int>(kIndices), at.stride(kIndices), index_count);
    Quad<T> values = {};
#pragma unroll
    for (int i = 0; i < kQuadSize; ++i) {
      if (i >= index_count) continue;
      if (!IsInAxis(indices[i], size)) {
        return Fail(arguments.failure, step, Failure::Cause::kBadIndex, indices[i], size);
      }
      const DeviceAddress slice =
          Advance<T>(at.AddressOf<T>(kData), WrapIndex(indices[i], size) * arguments.axis_stride);
      if (i == 0 && shares_index) {
        values = LoadQuad<T>(slice, at.stride(kData), at.count());
      } else {
        values[i] = At<T>(slice, i * at.stride(kData));
      }
    }
    at.StoreOutput(values);
  }
}

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNELS_WALK_CUH_
