#include "flow/program/sizes.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/program/program_signature.h"
#include "flow/program/size_math.h"

namespace larder::program {
namespace {

constexpr int64_t kUnset = -1;

const std::string& FirstInputWith(const Program& program, uint32_t size) {
  return std::ranges::find_if(program.buffers(),
                              [&](const Buffer& buffer) {
                                return buffer.kind() == Buffer::INPUT &&
                                       std::ranges::count(buffer.shape(), size) > 0;
                              })
      ->name();
}

absl::Status Mismatch(const Program& program, const Buffer& buffer, const Tensor& input) {
  return absl::InvalidArgumentError(absl::StrCat(
      "input '", buffer.name(), "' is ", NameOf(input.type()), ShapeToString(input.shape()),
      ", but the model takes ", SpecOf(program, buffer).TypeString()));
}

absl::Status BindInput(const Program& program, const Buffer& buffer, const Tensor& input,
                       absl::Span<int64_t> sizes) {
  if (input.type() != static_cast<DType>(buffer.type()) ||
      std::ssize(input.shape()) != buffer.shape_size()) {
    return Mismatch(program, buffer, input);
  }
  for (int axis = 0; axis < buffer.shape_size(); ++axis) {
    const uint32_t index = buffer.shape(axis);
    const Size& size = program.sizes(static_cast<int>(index));
    const int64_t length = input.shape()[axis];
    if (length < 0 || length > kLongestAxis ||
        (size.kind() == Size::CONSTANT && length != size.value())) {
      return Mismatch(program, buffer, input);
    }
    if (sizes[index] != kUnset && sizes[index] != length) {
      return absl::InvalidArgumentError(absl::StrCat(
          "sizes disagree: '", size.name(), "' is ", sizes[index], " in input '",
          FirstInputWith(program, index), "' but ", length, " in input '", buffer.name(), "'"));
    }
    sizes[index] = length;
  }
  return absl::OkStatus();
}

absl::Status WrongCount(const Program& program, size_t count) {
  const Signature signature = SignatureOf(program);
  std::string message =
      absl::StrCat("the model takes ", signature.inputs.size(), " inputs, not ", count);
  if (count < signature.inputs.size()) {
    absl::StrAppend(&message, "; input '", signature.inputs[count].name, "' is missing");
  }
  return absl::InvalidArgumentError(message);
}

absl::Status Unmet(const Program& program, const Requirement& requirement,
                   absl::Span<const int64_t> sizes) {
  std::vector<std::string> symbols;
  for (int i = 0; i < program.sizes_size(); ++i) {
    const Size& size = program.sizes(i);
    if (size.kind() == Size::SYMBOL) symbols.push_back(absl::StrCat(size.name(), " = ", sizes[i]));
  }
  return absl::InvalidArgumentError(
      absl::StrCat(requirement.complaint(), ", where ", absl::StrJoin(symbols, ", ")));
}

// Calls `visit` with the position of an input, one of its axes, and the index of that axis's size.
template <typename Visitor>
void ForEachInputAxis(const Program& program, Visitor visit) {
  int input = 0;
  for (const Buffer& buffer : program.buffers()) {
    if (buffer.kind() != Buffer::INPUT) continue;
    for (int axis = 0; axis < buffer.shape_size(); ++axis) visit(input, axis, buffer.shape(axis));
    ++input;
  }
}

// The input axes that the `marked` sizes are computed from.
std::set<std::pair<int, int>> AxesBehind(const Program& program, std::vector<bool> marked) {
  for (int i = program.sizes_size() - 1; i >= 0; --i) {
    const Size& size = program.sizes(i);
    if (!marked[i] || size.kind() == Size::SYMBOL) continue;
    if (size.kind() == Size::CONSTANT) {
      marked[i] = false;
    } else {
      marked[size.left()] = marked[size.right()] = true;
    }
  }
  std::set<std::pair<int, int>> axes;
  ForEachInputAxis(program, [&](int input, int axis, uint32_t size) {
    if (marked[size]) axes.emplace(input, axis);
  });
  return axes;
}

}  // namespace

void EvaluateSizes(const Program& program, absl::Span<int64_t> sizes) {
  for (int i = 0; i < program.sizes_size(); ++i) {
    const Size& size = program.sizes(i);
    if (size.kind() == Size::CONSTANT) sizes[i] = size.value();
    if (size.kind() == Size::CONSTANT || size.kind() == Size::SYMBOL) continue;
    const int64_t left = sizes[size.left()];
    const int64_t right = sizes[size.right()];
    switch (size.kind()) {
      case Size::ADD:
        sizes[i] = WrappingAdd(left, right);
        break;
      case Size::MULTIPLY:
        sizes[i] = WrappingMultiply(left, right);
        break;
      case Size::FLOOR_DIVIDE:
        sizes[i] = FloorDivide(left, right);
        break;
      case Size::MIN:
        sizes[i] = std::min(left, right);
        break;
      default:
        sizes[i] = left == right ? 1 : 0;
    }
  }
}

absl::Status BindSizes(const Program& program, absl::Span<const Tensor> inputs,
                       absl::Span<int64_t> sizes) {
  const auto is_input = [](const Buffer& buffer) { return buffer.kind() == Buffer::INPUT; };
  if (std::ranges::count_if(program.buffers(), is_input) != std::ssize(inputs)) {
    return WrongCount(program, inputs.size());
  }
  std::ranges::fill(sizes, kUnset);
  const Tensor* input = inputs.data();
  for (const Buffer& buffer : program.buffers()) {
    if (is_input(buffer)) LARDER_RETURN_IF_ERROR(BindInput(program, buffer, *input++, sizes));
  }
  EvaluateSizes(program, sizes);
  for (const Requirement& requirement : program.requirements()) {
    if (sizes[requirement.left()] != sizes[requirement.right()]) {
      return Unmet(program, requirement, sizes);
    }
  }
  return absl::OkStatus();
}

std::optional<Misfit> FindMisfit(const Program& program, absl::Span<const Tensor> inputs) {
  std::vector<int64_t> sizes(program.sizes_size(), kUnset);
  std::vector<bool> at_fault(program.sizes_size());
  Misfit misfit;
  ForEachInputAxis(program, [&](int input, int axis, uint32_t index) {
    const Size& size = program.sizes(static_cast<int>(index));
    const int64_t length = inputs[input].shape()[axis];
    if (sizes[index] == kUnset)
      sizes[index] = size.kind() == Size::CONSTANT ? size.value() : length;
    if (sizes[index] == length && length <= kLongestAxis) return;
    at_fault[index] = true;
    misfit.axes.emplace(input, axis);
  });
  if (!misfit.axes.empty()) {
    misfit.axes.merge(AxesBehind(program, std::move(at_fault)));
    return misfit;
  }

  EvaluateSizes(program, absl::MakeSpan(sizes));
  const auto is_unmet = [&](const Requirement& requirement) {
    return sizes[requirement.left()] != sizes[requirement.right()];
  };
  if (std::ranges::none_of(program.requirements(), is_unmet)) return std::nullopt;
  // If an assumption is broken, only assumptions are blamed. The other requirements may have been
  // derived from the broken assumption, and then say nothing about the inputs.
  misfit.breaks_assumption = std::ranges::any_of(
      program.requirements(),
      [&](const Requirement& each) { return each.assumed() && is_unmet(each); });
  for (const Requirement& requirement : program.requirements()) {
    if (is_unmet(requirement) && requirement.assumed() == misfit.breaks_assumption)
      at_fault[requirement.left()] = at_fault[requirement.right()] = true;
  }
  misfit.axes = AxesBehind(program, std::move(at_fault));
  return misfit;
}

}  // namespace larder::program
