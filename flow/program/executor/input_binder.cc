#include "flow/program/executor/input_binder.h"

#include <algorithm>

#include "base/status.h"
#include "flow/program/sizes.h"

namespace larder::program {

InputBinder::InputBinder(const Program& program) : program_(program) {
  for (int i = 0; i < program.buffers_size(); ++i) {
    if (program.buffers(i).kind() == Buffer::INPUT) inputs_.push_back({.buffer = i});
  }
}

absl::Status InputBinder::Bind(absl::Span<const Tensor> inputs, Frame& frame) {
  const auto is_as_before = [](const Tensor& input, const Input& last) {
    return input.type() == last.type && std::ranges::equal(input.shape(), last.shape);
  };
  if (!sizes_.empty() && std::ranges::equal(inputs, inputs_, is_as_before)) {
    std::ranges::copy(sizes_, frame.sizes().begin());
  } else {
    LARDER_RETURN_IF_ERROR(BindSizes(program_, inputs, frame.sizes()));
    sizes_.assign(frame.sizes().begin(), frame.sizes().end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs_[i].type = inputs[i].type();
      inputs_[i].shape.assign(inputs[i].shape().begin(), inputs[i].shape().end());
      inputs_[i].bytes = inputs[i].byte_size();
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    frame.Bind(inputs_[i].buffer, inputs[i].data(), inputs_[i].bytes);
  return absl::OkStatus();
}

}  // namespace larder::program
