#include "flow/graph/lowering/layout.h"

#include <utility>

namespace larder::graph {
namespace {

// Axes that together step evenly through memory.
struct Run {
  Dim length;
  Dim stride;
};

// From the last axis to the first.
std::vector<Run> RunsOf(const Dims& shape, const Dims& strides) {
  std::vector<Run> runs;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().length * runs.back().stride) {
      runs.back().length = runs.back().length * shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  return runs;
}

}  // namespace

Layout::Layout(int buffer, Dim offset, Dims shape, Dims strides)
    : buffer_(buffer),
      offset_(std::move(offset)),
      shape_(std::move(shape)),
      strides_(std::move(strides)) {
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] == 1) strides_[axis] = 0;
  }
}

Layout Layout::Contiguous(int buffer, const Dims& shape) {
  Dims strides(shape.size());
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = stride * shape[axis];
  }
  return {buffer, 0, shape, std::move(strides)};
}

bool Layout::IsContiguous() const { return strides_ == Contiguous(buffer_, shape_).strides_; }

bool Layout::HasContiguousRows() const {
  return (shape_[1] == 1 || strides_[1] == 1) &&
         (shape_[0] == 1 || ProvablyAtMost(shape_[1], strides_[0]));
}

std::optional<Layout> Layout::Reshaped(const Dims& shape) const {
  std::vector<Run> runs = RunsOf(shape_, strides_);
  if (runs.empty()) runs.push_back({1, 1});
  Dims strides(shape.size());
  auto run = runs.begin();
  Dim covered = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = run->stride * covered;
    covered = covered * shape[axis];
    if (covered == run->length && run + 1 != runs.end()) {
      ++run;
      covered = 1;
    }
  }
  // The element counts are equal, even if the formulas do not prove it, so the last run takes
  // whatever axes are left.
  if (run + 1 != runs.end()) return std::nullopt;
  return Layout(buffer_, offset_, shape, std::move(strides));
}

Layout Layout::Transposed(const std::vector<int>& order) const {
  Dims shape;
  Dims strides;
  for (const int axis : order) {
    shape.push_back(shape_[axis]);
    strides.push_back(strides_[axis]);
  }
  return {buffer_, offset_, std::move(shape), std::move(strides)};
}

Layout Layout::Sliced(const SliceOp& slice, const Dims& shape) const {
  Dim offset = offset_;
  Dims strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    offset = offset + slice.starts[axis] * strides_[axis];
    strides.push_back(strides_[axis] * slice.steps[axis]);
  }
  return {buffer_, std::move(offset), shape, std::move(strides)};
}

Layout Layout::Narrowed(int axis, const Dim& start, const Dim& length) const {
  Dims shape = shape_;
  shape[axis] = length;
  return {buffer_, offset_ + start * strides_[axis], std::move(shape), strides_};
}

Layout Layout::Stretched(const Dims& shape) const {
  Dims strides = strides_;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape_[axis] != shape[axis]) strides[axis] = strides[axis] * (1 - IsEqual(shape_[axis], 1));
  }
  return {buffer_, offset_, shape, std::move(strides)};
}

}  // namespace larder::graph
