#include "device/cpu/compute/loop_nest.h"

#include <algorithm>
#include <cstdlib>

#include "base/numbers/rounding.h"
#include "device/cpu/parallel.h"

namespace larder {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): Add sets each operand's strides.
LoopNest::LoopNest(const TensorView& output) {
  for (int axis = output.rank - 1; axis >= 0; --axis) {
    if (output.sizes[axis] == 1) continue;
    int place = rank_++;
    const int64_t stride = std::abs(output.strides[axis]);
    for (; place > 0 && std::abs(output.strides[view_axes_[place - 1]]) > stride; --place) {
      view_axes_[place] = view_axes_[place - 1];
    }
    view_axes_[place] = axis;
  }
  for (int axis = 0; axis < rank_; ++axis) sizes_[axis] = output.sizes[view_axes_[axis]];
  Add(output.strides);
}

int LoopNest::Add(const std::array<int64_t, kMaxRank>& view_strides) {
  PerAxis& strides = strides_[operand_count_];
  strides = {};
  for (int axis = 0; axis < rank_; ++axis) strides[axis] = view_strides[view_axes_[axis]];
  return operand_count_++;
}

void LoopNest::MergeAxes() {
  const absl::Span<PerAxis> operands(strides_.data(), operand_count_);
  int last = 0;
  for (int axis = 1; axis < rank_; ++axis) {
    const auto continues = [&](const PerAxis& strides) {
      return strides[axis] == strides[last] * sizes_[last];
    };
    if (std::ranges::all_of(operands, continues)) {
      sizes_[last] *= sizes_[axis];
      continue;
    }
    sizes_[++last] = sizes_[axis];
    for (PerAxis& strides : operands) strides[last] = strides[axis];
  }
  if (rank_ == 0) sizes_[0] = 1;
  rank_ = last + 1;
}

void LoopNest::Divide(int64_t capacity, int64_t long_row) {
  MergeAxes();
  int64_t inside = 1;
  while (cut_axis_ + 1 < rank_ && sizes_[0] < long_row && inside * sizes_[cut_axis_] <= capacity) {
    inside *= sizes_[cut_axis_++];
  }
  int64_t part = sizes_[cut_axis_];
  block_count_ = 1;
  if (inside * part > capacity) {
    part = capacity / inside;
    block_count_ = CeilDiv(sizes_[cut_axis_], part);
  }
  for (int axis = cut_axis_ + 1; axis < rank_; ++axis) block_count_ *= sizes_[axis];

  first_block_ = {std::max(cut_axis_ + 1, 2), sizes_, inside * part};
  first_block_.sizes[cut_axis_] = part;
  if (cut_axis_ == 0) first_block_.sizes[1] = 1;
}

bool LoopNest::IsDense(int operand) const {
  int64_t expected = 1;
  for (int axis = 0; axis <= cut_axis_; ++axis) {
    if (first_block_.sizes[axis] > 1 && strides_[operand][axis] != expected) return false;
    expected *= first_block_.sizes[axis];
  }
  return true;
}

LoopNest::Cursor::Cursor(const LoopNest& nest, int64_t block_index)
    : nest_(nest), block_(nest.first_block_) {
  if (block_index == 0) return;
  int64_t step = block_.sizes[nest.cut_axis_];
  for (int axis = nest.cut_axis_; axis < nest.rank_; ++axis) {
    const int64_t steps = CeilDiv(nest.sizes_[axis], step);
    position_[axis] = block_index % steps * step;
    block_index /= steps;
    step = 1;
  }
  ClipBlock();
}

void LoopNest::Cursor::Next() {
  int64_t step = block_.sizes[nest_.cut_axis_];
  for (int axis = nest_.cut_axis_; axis < nest_.rank_; ++axis) {
    position_[axis] += step;
    if (position_[axis] < nest_.sizes_[axis]) break;
    position_[axis] = 0;
    step = 1;
  }
  ClipBlock();
}

void LoopNest::Cursor::ClipBlock() {
  const int cut = nest_.cut_axis_;
  block_.sizes[cut] = std::min(nest_.first_block_.sizes[cut], nest_.sizes_[cut] - position_[cut]);
  block_.element_count = 1;
  for (int axis = 0; axis <= cut; ++axis) block_.element_count *= block_.sizes[axis];
}

}  // namespace larder
