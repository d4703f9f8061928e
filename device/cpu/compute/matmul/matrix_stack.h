// Walks through tensors that are stacks of matrices: the last two axes are the rows and columns,
// and each position along the leading axes is one item of the stack.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_MATRIX_STACK_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_MATRIX_STACK_H_

#include <array>
#include <cstdint>

#include "device/cpu/compute/matmul/gemm.h"
#include "device/tensor.h"

namespace larder {

inline int64_t RowsOf(const TensorView& stack) { return stack.sizes[stack.rank - 2]; }
inline int64_t ColumnsOf(const TensorView& stack) { return stack.sizes[stack.rank - 1]; }

inline int64_t ItemCountOf(const TensorView& stack) {
  int64_t count = 1;
  for (int axis = 0; axis < stack.rank - 2; ++axis) count *= stack.sizes[axis];
  return count;
}

// Points at one item of all stacks that have the leading sizes of `stack`, which must outlive the
// cursor. Items are numbered in row-major order.
class ItemCursor {
 public:
  ItemCursor(const TensorView& stack, int64_t index) : stack_(&stack) {
    for (int axis = stack.rank - 3; axis >= 0 && index > 0; --axis) {
      position_[axis] = index % stack.sizes[axis];
      index /= stack.sizes[axis];
    }
  }

  void Next() {
    for (int axis = stack_->rank - 3; axis >= 0 && ++position_[axis] == stack_->sizes[axis];
         --axis) {
      position_[axis] = 0;
    }
  }

  // In elements from the `data` of a view that has these strides.
  int64_t Offset(const std::array<int64_t, kMaxRank>& strides) const {
    int64_t offset = 0;
    for (int axis = 0; axis < stack_->rank - 2; ++axis) offset += position_[axis] * strides[axis];
    return offset;
  }

  template <typename T>
  Matrix<T> MatrixOf(const TensorView& view) const {
    return {static_cast<T*>(view.data) + Offset(view.strides), view.strides[view.rank - 2],
            ColumnsOf(view) == 1 ? 1 : view.strides[view.rank - 1]};
  }

 private:
  const TensorView* stack_;
  std::array<int64_t, kMaxRank> position_ = {};
};

// Whether stepping along the leading `axis` continues where the view's rows end.
inline bool ContinuesRows(const TensorView& view, int axis) {
  return RowsOf(view) == 1 || view.strides[axis] == RowsOf(view) * view.strides[view.rank - 2];
}

// Makes the items along an axis that ContinuesRows into further rows of one item.
inline void FoldIntoRows(TensorView& view, int axis) {
  if (RowsOf(view) == 1) view.strides[view.rank - 2] = view.strides[axis];
  view.sizes[view.rank - 2] *= view.sizes[axis];
  view.sizes[axis] = 1;
}

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_MATRIX_STACK_H_
