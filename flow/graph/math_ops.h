// Functions that add nodes which compute: elementwise maps, matrix products, reductions, gathers
// and table lookups. The caller must pass valid axes. Errors in types and sizes are recorded in the
// builder.

#ifndef LARDER_FLOW_GRAPH_MATH_OPS_H_
#define LARDER_FLOW_GRAPH_MATH_OPS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/builder.h"

namespace larder::graph {

// Applies `op` elementwise to operands that broadcast together. Narrow types are computed in a
// wider type.
Value Map(MapOp op, absl::Span<const Value> operands);
// A cast from float32 to a 16-bit float is nominal (see KernelOp), but a RoundingCast never is.
Value Cast(Value x, DType type);
Value RoundingCast(Value x, DType type);
Value Scalar(Builder& builder, DType type, double number);
inline Value Scalar(Value like, double number) {
  return Scalar(like.builder(), like.type(), number);
}
// An int64 tensor in which each element is its own position along `axis`.
Value Positions(Builder& builder, Dims shape, int axis);

inline Value operator+(Value a, Value b) { return Map(MapOp::kAdd, {a, b}); }
inline Value operator-(Value a, Value b) { return Map(MapOp::kSub, {a, b}); }
inline Value operator*(Value a, Value b) { return Map(MapOp::kMul, {a, b}); }
inline Value operator/(Value a, Value b) { return Map(MapOp::kDiv, {a, b}); }
inline Value operator+(Value a, double b) { return b == 0 ? a : a + Scalar(a, b); }
inline Value operator*(Value a, double b) { return b == 1 ? a : a * Scalar(a, b); }
inline Value Less(Value a, Value b) { return Map(MapOp::kLess, {a, b}); }
inline Value Equal(Value a, Value b) { return Map(MapOp::kEqual, {a, b}); }
inline Value Not(Value x) { return Map(MapOp::kNot, {x}); }
inline Value Select(Value condition, Value a, Value b) {
  return Map(MapOp::kSelect, {condition, a, b});
}

// As numpy.matmul, for operands of rank 1 or more.
Value MatMul(Value a, Value b);

// Keeps the reduced axes, with length 1. `axes` must be in ascending order.
Value Reduce(ReduceOp op, Value x, absl::Span<const int> axes);

Value Softmax(Value x, int axis, bool log);

// Normalises over `axis` and all later axes together.
Value Normalize(Value x, int axis, float epsilon);

// As numpy.take. It reads rows through a lookup if `data` can be a table.
Value Take(Value data, Value indices, int axis);

// As numpy.take_along_axis, for operands of equal rank and with no broadcasting.
Value TakeAlongAxis(Value data, Value indices, int axis);

// Converts coordinates, which may count from the end, to row-major positions in a tensor of shape
// `lengths`. The coordinates broadcast together. A coordinate outside its axis fails the run.
Value LinearPositions(absl::Span<const Value> coordinates, absl::Span<const Dim> lengths);

// See ScatterSpec. The indices are broadcast to the shape of the updates.
Value Scatter(ScatterOp op, Value data, Value indices, Value updates);

// The positions along `axis` of the `k` largest or smallest elements, best first.
Value TopK(Value x, int axis, const Dim& k, bool smallest);

Value CumSum(Value x, int axis);

struct BagOptions {
  Dim count;
  Pooling pooling = Pooling::kSum;
  std::optional<Value> offsets;
  std::optional<Value> weights;
  std::optional<int64_t> padding_id;
  bool ends_with_ids = false;
};

// See LookupOp.
Value Lookup(Value table, Value ids, const BagOptions& bags);

bool IsCast(Value x);

// Whether `x` is a lookup that gives one row of floats for each id, unchanged.
bool IsPlainLookup(Value x);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_MATH_OPS_H_
