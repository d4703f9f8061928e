// Convolutions and pools. They are computed with the channels last, which is how embedding rows lie
// in memory, so the transposes that exporters put around them cancel.

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/graph/import/rules/einsum.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/import/rules/windows.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// x[rows, elements, groups, channels] and filters[groups, outputs, elements, channels] ->
// [rows, groups, outputs], or a reshape of that.
absl::StatusOr<Value> ApplyFilters(Value x, Value filters) {
  const Dims& shape = filters.shape();
  if (shape[0] == 1) {
    const Dim depth = shape[2] * shape[3];
    return MatMul(Reshape(x, {x.shape()[0], depth}),
                  SwapAxes(Reshape(filters, {shape[1], depth}), 0, 1));
  }
  if (shape[3] != 1) return Einsum("regc,goec->rgo", {x, filters});
  // With one channel in each group, the products are too small for a matrix kernel.
  return Reduce(ReduceOp::kSum, x * Transpose(Squeeze(filters, 3), {2, 0, 1}), {1});
}

Lowered LowerConv(RuleCall& call) {
  const Value x = call.input(0);
  const Value w = call.input(1);
  if (w.rank() < 3) return absl::InvalidArgumentError("'W' needs 3 or more axes");
  const std::optional<std::vector<int64_t>> filter = ConstantsOf(w.shape());
  if (!filter.has_value())
    return absl::UnimplementedError("the shape of 'W' is not known until run time");
  const std::vector<int64_t> sizes(filter->begin() + 2, filter->end());
  if (call.Find<std::vector<int64_t>>("kernel_shape").value_or(sizes) != sizes)
    return absl::InvalidArgumentError("'kernel_shape' differs from the shape of 'W'");
  const int64_t outputs = (*filter)[0];
  const int64_t channels = (*filter)[1];
  const int64_t groups = call.Int("group", 1);
  if (groups < 1 || outputs % groups != 0)
    return absl::InvalidArgumentError("'group' does not divide the filters");
  LARDER_ASSIGN_OR_RETURN(const Windows windows, ReadWindows(call, sizes, /*round_up=*/false));
  call.builder().RequireEqual(x.shape()[1], Dim(groups) * channels,
                              "the input's channels do not match 'W'");

  const Value unfolded = Unfold(ChannelsLast(x), windows, 0);
  Dims shape(unfolded.shape().begin(), unfolded.shape().end() - 2);
  const Dim elements = unfolded.shape()[shape.size()];
  LARDER_ASSIGN_OR_RETURN(
      Value y,
      ApplyFilters(Reshape(unfolded, {Product(shape), elements, groups, channels}),
                   Reshape(ChannelsLast(w), {groups, outputs / groups, elements, channels})));
  shape.push_back(outputs);
  y = Reshape(y, std::move(shape));
  if (const std::optional<Value> bias = call.optional_input(2))
    y = y + RequireShape(*bias, {outputs}, "'B'");
  return ChannelsFirst(y);
}

absl::StatusOr<Windows> PoolWindows(RuleCall& call) {
  const auto sizes = call.Find<std::vector<int64_t>>("kernel_shape");
  if (!sizes.has_value()) return absl::InvalidArgumentError("'kernel_shape' is missing");
  return ReadWindows(call, *sizes, call.Flag("ceil_mode"));
}

// Takes and gives the channels last.
Value ReduceWindows(ReduceOp op, Value x, const Windows& windows, double filler) {
  const int axis = x.rank() - 1;
  return Squeeze(Reduce(op, Unfold(x, windows, filler), {axis}), axis);
}

// ONNX Runtime's pools give the lowest float where every element is minus infinity, as when a whole
// history is masked.
Value AtLeastLowest(Value x) {
  if (x.type() != DType::kFloat32) return x;
  return Map(MapOp::kMax, {x, Scalar(x, std::numeric_limits<float>::lowest())});
}

Lowered LowerMaxPool(RuleCall& call) {
  call.Ignore("storage_order");  // It concerns only the second output.
  LARDER_ASSIGN_OR_RETURN(const Windows windows, PoolWindows(call));
  return ChannelsFirst(AtLeastLowest(ReduceWindows(ReduceOp::kMax, ChannelsLast(call.input(0)),
                                                   windows, std::numeric_limits<float>::lowest())));
}

Lowered LowerAveragePool(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(Windows windows, PoolWindows(call));
  const bool counts_padding = call.Flag("count_include_pad");
  const auto differs = [&](const WindowAxis& axis) {
    return axis.before != windows[0].before || axis.after != windows[0].before;
  };
  // From this opset on, ONNX Runtime counts such padding otherwise than the specification says.
  const bool is_recent = call.opset() >= 19;
  if (counts_padding && is_recent && windows.size() > 1 && std::ranges::any_of(windows, differs))
    return absl::UnimplementedError("counting uneven padding is not supported");
  const Value x = ChannelsLast(call.input(0));
  const Value sums = ReduceWindows(ReduceOp::kSum, x, windows, 0);
  // The divisors are the same sums over ones.
  Dims counted = x.shape();
  counted.front() = counted.back() = 1;
  for (size_t i = 0; counts_padding && i < windows.size(); ++i) {
    counted[i + 1] =
        counted[i + 1] + std::exchange(windows[i].before, 0) + std::exchange(windows[i].after, 0);
    if (!is_recent) counted[i + 1] = counted[i + 1] + std::exchange(windows[i].overhang, 0);
  }
  const Value ones = BroadcastTo(Scalar(x, 1), counted);
  return ChannelsFirst(sums / ReduceWindows(ReduceOp::kSum, ones, windows, 0));
}

absl::StatusOr<Value> ReduceSpatialAxes(ReduceOp op, Value x) {
  if (x.rank() < 3) return absl::InvalidArgumentError("the input needs 3 or more axes");
  std::vector<int> axes(x.rank() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return Reduce(op, x, axes);
}

Lowered LowerGlobalAveragePool(RuleCall& call) {
  return ReduceSpatialAxes(ReduceOp::kMean, call.input(0));
}

Lowered LowerGlobalMaxPool(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Value peak, ReduceSpatialAxes(ReduceOp::kMax, call.input(0)));
  return AtLeastLowest(peak);
}

Lowered LowerGlobalLpPool(RuleCall& call) {
  const Value x = call.input(0);
  if (x.type() != DType::kFloat32) return absl::UnimplementedError("only float32 is supported");
  const auto p = static_cast<double>(call.Int("p", 2));
  const Value powers = p == 2 ? x * x : Map(MapOp::kPow, {Map(MapOp::kAbs, {x}), Scalar(x, p)});
  LARDER_ASSIGN_OR_RETURN(const Value sum, ReduceSpatialAxes(ReduceOp::kSum, powers));
  return p == 2 ? Map(MapOp::kSqrt, {sum}) : Map(MapOp::kPow, {sum, Scalar(x, 1 / p)});
}

}  // namespace

Rules WindowRules() {
  return {
      Widened({"AveragePool", LowerAveragePool}),    Widened({"Conv", LowerConv, 2, 1}),
      {"GlobalAveragePool", LowerGlobalAveragePool}, Widened({"GlobalLpPool", LowerGlobalLpPool}),
      {"GlobalMaxPool", LowerGlobalMaxPool},         Widened({"MaxPool", LowerMaxPool}),
  };
}

}  // namespace larder::graph
