#include "flow/graph/import/rules/windows.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// A bound on each attribute, under which no product of two of them overflows.
constexpr int64_t kMaxWindowAttribute = int64_t{1} << 30;
// Each position of a window that slides becomes a copy in the program.
constexpr int64_t kMaxSlidingSize = 64;
// The most unfolded elements for one input row. Beyond it lie images, for which ONNX Runtime's
// kernels need far less memory.
constexpr double kMaxUnfoldedElements = 1 << 22;

absl::StatusOr<std::vector<int64_t>> WindowList(RuleCall& call, std::string_view name, size_t count,
                                                int64_t least) {
  std::vector<int64_t> list =
      call.Find<std::vector<int64_t>>(name).value_or(std::vector(count, least));
  const auto fits = [&](int64_t x) { return x >= least && x <= kMaxWindowAttribute; };
  if (list.size() == count && std::ranges::all_of(list, fits)) return list;
  return absl::InvalidArgumentError(
      absl::StrCat("'", name, "' needs ", count, " numbers of ", least, " or more"));
}

int64_t SpanOf(const WindowAxis& axis) { return (axis.size - 1) * axis.dilation + 1; }

Dim DivideRoundingUp(const Dim& a, int64_t b) { return FloorDivide(a + (b - 1), b); }

absl::Status ApplyAutoPad(std::string_view mode, const Dim& length, WindowAxis& axis) {
  if (mode == "NOTSET") return absl::OkStatus();
  axis.before = axis.after = 0;
  if (mode == "VALID") return absl::OkStatus();
  if (mode != "SAME_UPPER" && mode != "SAME_LOWER")
    return absl::InvalidArgumentError(absl::StrCat("there is no padding '", mode, "'"));
  // ONNX Runtime places these windows otherwise than the specification says.
  if (axis.dilation > 1 || axis.stride > axis.size)
    return absl::UnimplementedError("automatic padding of windows with gaps is not supported");
  const Dim total = (DivideRoundingUp(length, axis.stride) - 1) * axis.stride + axis.size - length;
  axis.before = FloorDivide(total + (mode == "SAME_LOWER" ? 1 : 0), 2);
  axis.after = total - axis.before;
  return absl::OkStatus();
}

void CountWindows(Builder& builder, const Dim& length, bool round_up, WindowAxis& axis) {
  const Dim slack = length + axis.before + axis.after - SpanOf(axis);
  builder.RequireAtMost(0, slack, "the window is longer than the padded input");
  axis.count = FloorDivide(slack, axis.stride) + 1;
  if (!round_up) return;
  // No window starts in the padding at the end.
  axis.count = Min(DivideRoundingUp(slack, axis.stride) + 1,
                   DivideRoundingUp(length + axis.before, axis.stride));
  axis.overhang = Max((axis.count - 1) * axis.stride - slack, 0);
}

// Moves the windows along `axis` into the last axis, as its outer part.
Value UnfoldAxis(Value x, int axis, const WindowAxis& windows) {
  const int last = x.rank() - 1;
  if (windows.count == 1 && windows.size > 1) {
    Dims shape = x.shape();
    shape[axis] = 1;
    shape[last] = shape[last] * windows.size;
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end() - 1);
    return Reshape(Transpose(Slice(x, axis, 0, windows.size, windows.dilation), std::move(order)),
                   std::move(shape));
  }
  std::vector<Value> parts;
  for (int64_t i = 0; i < windows.size; ++i)
    parts.push_back(Slice(x, axis, i * windows.dilation, windows.count, windows.stride));
  return Concat(parts, last);
}

}  // namespace

absl::StatusOr<Windows> ReadWindows(RuleCall& call, absl::Span<const int64_t> sizes,
                                    bool round_up) {
  const Value x = call.input(0);
  const size_t rank = sizes.size();
  const auto fits = [](int64_t size) { return size >= 1 && size <= kMaxWindowAttribute; };
  if (rank == 0 || x.shape().size() != rank + 2 || !std::ranges::all_of(sizes, fits)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'kernel_shape' does not fit the input ", ToString(x.shape())));
  }
  if (x.type() != DType::kFloat32) return absl::UnimplementedError("only float32 is supported");
  LARDER_ASSIGN_OR_RETURN(const auto strides, WindowList(call, "strides", rank, 1));
  LARDER_ASSIGN_OR_RETURN(const auto dilations, WindowList(call, "dilations", rank, 1));
  LARDER_ASSIGN_OR_RETURN(const auto pads, WindowList(call, "pads", 2 * rank, 0));
  const std::string auto_pad = call.Text("auto_pad", "NOTSET");
  if (round_up && auto_pad != "NOTSET")
    return absl::UnimplementedError("'ceil_mode' with automatic padding is not supported");

  Windows windows;
  double unfolded = static_cast<double>(x.shape()[1].constant().value_or(1));
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis = {sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    LARDER_RETURN_IF_ERROR(ApplyAutoPad(auto_pad, x.shape()[i + 2], axis));
    CountWindows(call.builder(), x.shape()[i + 2], round_up, axis);
    unfolded *= static_cast<double>(axis.size) * axis.count.constant().value_or(1);
    if ((axis.count != 1 && axis.size > kMaxSlidingSize) || unfolded > kMaxUnfoldedElements)
      return absl::UnimplementedError("the windows are too large to unfold");
    windows.push_back(std::move(axis));
  }
  LARDER_RETURN_IF_ERROR(call.builder().status());
  return windows;
}

Value ChannelsLast(Value x) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Transpose(x, std::move(order));
}

Value ChannelsFirst(Value x) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return Transpose(x, std::move(order));
}

Value Unfold(Value x, const Windows& windows, double filler) {
  const Dim channels = x.shape().back();
  Dim elements = 1;
  for (int axis = x.rank() - 2; axis > 0; --axis) {
    const WindowAxis& along = windows[axis - 1];
    const auto padding = [&](const Dim& amount) {
      Dims shape = x.shape();
      shape[axis] = amount;
      return BroadcastTo(Scalar(x, filler), shape);
    };
    x = Concat({padding(along.before), x, padding(along.after + along.overhang)}, axis);
    x = UnfoldAxis(x, axis, along);
    elements = elements * along.size;
  }
  Dims shape = x.shape();
  shape.back() = elements;
  shape.push_back(channels);
  return Reshape(x, std::move(shape));
}

}  // namespace larder::graph
