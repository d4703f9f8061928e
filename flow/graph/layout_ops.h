// Functions that add nodes which rearrange elements: reshapes, transposes, slices, broadcasts and
// concatenations. The caller must pass valid axes. Errors in sizes are recorded in the builder.

#ifndef LARDER_FLOW_GRAPH_LAYOUT_OPS_H_
#define LARDER_FLOW_GRAPH_LAYOUT_OPS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/graph/builder.h"

namespace larder::graph {

// An int64 tensor that holds `values`.
Value Sizes(Builder& builder, Dims values, Dims shape);

// An int64 scalar.
inline Value SizeScalar(Builder& builder, const Dim& value) { return Sizes(builder, {value}, {}); }

Value Reshape(Value x, Dims shape);
Value Flatten(Value x);
// If `x` is a reshape, returns its input. Otherwise returns `x`.
Value WithoutReshape(Value x);
// Adds an axis of length 1, or removes one.
Value Unsqueeze(Value x, int axis);
Value Squeeze(Value x, int axis);
// Reshapes `x` to three axes, by merging the axes before `begin`, the axes in [begin, end), and the
// remaining axes.
Value GroupAxes(Value x, int begin, int end);

Value Transpose(Value x, std::vector<int> order);
Value SwapAxes(Value x, int a, int b);

// Takes `count` positions along `axis`. The caller must know that those positions exist.
Value Slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step = 1);

// Consecutive slices, which must cover the axis.
std::vector<Value> Split(Value x, int axis, absl::Span<const Dim> lengths);

// As NumPy broadcasts: axes are matched from the last.
Dims BroadcastShape(absl::Span<const Dim> a, absl::Span<const Dim> b);
void RequireStretchable(Builder& builder, const Dims& from, const Dims& to);
Value BroadcastTo(Value x, const Dims& shape);

absl::Status CheckEqualRanks(absl::Span<const Value> values);

// The parts must all have the same rank.
Value Concat(absl::Span<const Value> parts, int axis);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LAYOUT_OPS_H_
