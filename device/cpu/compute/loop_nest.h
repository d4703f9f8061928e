// A loop nest iterates over several strided tensors of the same shape together. It divides their
// elements into blocks, which the CPU kernels process one at a time and share among threads.

#ifndef LARDER_DEVICE_CPU_COMPUTE_LOOP_NEST_H_
#define LARDER_DEVICE_CPU_COMPUTE_LOOP_NEST_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "device/kernel_check.h"
#include "device/tensor.h"

namespace larder {

// A number for each axis of a loop nest, innermost first.
using PerAxis = std::array<int64_t, kMaxRank>;

// The shape of one block of elements. It has at least two axes, so that copies can work on whole
// planes.
struct LoopBlock {
  int rank = 2;
  PerAxis sizes = {};
  int64_t element_count = 0;
};

// The fewest loops that visit a non-empty output in the order of its memory. Add the operands, call
// Divide once, and then visit the blocks, from any number of threads. Allocates nothing.
class LoopNest {
 public:
  static constexpr int kOutput = 0;

  explicit LoopNest(const TensorView& output);

  // Adds an operand and returns its number. `view_strides` is indexed by the axes of the output's
  // view.
  int Add(const std::array<int64_t, kMaxRank>& view_strides);

  // Merges the axes that every operand allows, and cuts them into blocks of at most `capacity`
  // elements. A block does not span rows that have `long_row` elements or more.
  void Divide(int64_t capacity, int64_t long_row);

  int64_t block_count() const { return block_count_; }
  // No block is larger than the first, and the other blocks differ from it only in their outermost
  // size.
  const LoopBlock& first_block() const { return first_block_; }
  const PerAxis& strides(int operand) const { return strides_[operand]; }

  // Whether the operand's part of every block has no gaps and lies in the block's order.
  bool IsDense(int operand) const;

  class Cursor;

 private:
  void MergeAxes();

  int rank_ = 0;
  int operand_count_ = 0;
  std::array<int, kMaxRank> view_axes_ = {};
  PerAxis sizes_ = {};
  std::array<PerAxis, kMaxMapRegisters + 1> strides_;  // Too large to clear for every launch.

  // The axis along which blocks are cut. A block covers the whole of each axis inside it, a range
  // of this axis, and one index of each axis outside it.
  int cut_axis_ = 0;
  LoopBlock first_block_;
  int64_t block_count_ = 0;
};

class LoopNest::Cursor {
 public:
  Cursor(const LoopNest& nest, int64_t block_index);

  void Next();

  const LoopBlock& block() const { return block_; }

  // Where the block starts in the operand, in elements from the operand's `data`.
  int64_t OffsetOf(int operand) const {
    int64_t offset = 0;
    for (int axis = nest_.cut_axis_; axis < nest_.rank_; ++axis) {
      offset += position_[axis] * nest_.strides_[operand][axis];
    }
    return offset;
  }

 private:
  void ClipBlock();

  const LoopNest& nest_;
  PerAxis position_ = {};
  LoopBlock block_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_LOOP_NEST_H_
