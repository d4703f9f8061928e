#include "flow/program/executor/frame.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flow/program/sizes.h"

namespace larder::program {

Frame::Frame(const Program& program) : program_(&program), sizes_(program.sizes_size()) {
  EvaluateSizes(program, sizes());
  for (const Buffer& buffer : program.buffers()) {
    const auto type = static_cast<DType>(buffer.type());
    buffers_.push_back({.element_size = static_cast<int64_t>(SizeOf(type)), .type = type});
  }
}

Shape Frame::ShapeOf(int buffer) const {
  Shape shape;
  for (const uint32_t size : program_->buffers(buffer).shape()) shape.push_back(sizes_[size]);
  return shape;
}

absl::StatusOr<size_t> Frame::BytesOf(int buffer) const {
  return ByteSizeOf(buffers_[buffer].type, ShapeOf(buffer));
}

absl::Status Frame::Resolve(const View& view, TensorView& resolved) const {
  const Memory& memory = buffers_[view.buffer()];
  resolved.type = memory.type;
  resolved.rank = view.shape_size();
  resolved.data = memory.data;
  resolved.revision = memory.revision;

  const int64_t offset = sizes_[view.offset()];
  int64_t lowest = offset;
  int64_t highest = offset;
  int64_t count = 1;  // The number of elements, ignoring empty axes.
  bool empty = false;
  bool valid = true;
  for (int axis = 0; axis < resolved.rank; ++axis) {
    const int64_t size = resolved.sizes[axis] = sizes_[view.shape(axis)];
    const int64_t stride = resolved.strides[axis] = sizes_[view.strides(axis)];
    empty |= size == 0;
    valid &= size >= 0;
    if (size <= 1) continue;
    int64_t reach = 0;
    int64_t& bound = stride < 0 ? lowest : highest;
    valid &= !__builtin_mul_overflow(count, size, &count) &&
             !__builtin_mul_overflow(size - 1, stride, &reach) &&
             !__builtin_add_overflow(bound, reach, &bound);
  }
  if (valid && empty) return absl::OkStatus();
  int64_t last_byte = 0;
  if (!valid || lowest < 0 || __builtin_mul_overflow(highest, memory.element_size, &last_byte) ||
      last_byte >= memory.bytes) [[unlikely]] {
    return absl::InternalError(absl::StrCat("a view of shape ", ShapeToString(resolved.shape()),
                                            " does not fit buffer ", view.buffer()));
  }
  resolved.data = memory.data + offset * memory.element_size;
  return absl::OkStatus();
}

bool IsContiguous(const TensorView& view) {
  if (view.element_count() == 0) return true;
  int64_t stride = 1;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    if (view.sizes[axis] != 1 && view.strides[axis] != stride) return false;
    stride *= view.sizes[axis];
  }
  return true;
}

}  // namespace larder::program
