// Building nodes that compute. Axes must exist; mistakes in types and sizes go to the builder.

#ifndef LARDER_FLOW_GRAPH_MATH_OPS_H_
#define LARDER_FLOW_GRAPH_MATH_OPS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/builder.h"

namespace larder::graph {

// Applies `op` to operands that broadcast together. Narrow types are computed in a wider one.
Value Map(MapOp op, absl::Span<const Value> operands);
Value Cast(Value x, DType type);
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

// Keeps the reduced axes, with length 1. `axes` ascend.
Value Reduce(ReduceOp op, Value x, absl::Span<const int> axes);

Value Softmax(Value x, int axis, bool log);

// Over `axis` and all later axes together.
Value Normalize(Value x, int axis, float epsilon);

// As numpy.take. It reads rows through a lookup if `data` can be a table.
Value Take(Value data, Value indices, int axis);

// As numpy.take_along_axis, for operands of one rank and with no broadcasting.
Value TakeAlongAxis(Value data, Value indices, int axis);

// Row-major positions within `lengths`, from coordinates that may count from the end. The
// coordinates broadcast together. One outside its axis fails the run.
Value LinearPositions(absl::Span<const Value> coordinates, absl::Span<const Dim> lengths);

// See ScatterSpec. The indices stretch to the shape of the updates.
Value Scatter(ScatterOp op, Value data, Value indices, Value updates);

// The positions along `axis` of the `k` largest or smallest elements, best first.
Value TopK(Value x, int axis, const Dim& k, bool smallest);

Value CumSum(Value x, int axis);

struct Bags {
  Dim count;
  Pooling pooling = Pooling::kSum;
  std::optional<Value> offsets;
  std::optional<Value> weights;
  std::optional<int64_t> padding_id;
  bool ends_with_ids = false;
};

// See LookupOp.
Value Lookup(Value table, Value ids, const Bags& bags);

bool IsCast(Value x);

// Whether `x` is a lookup that gives one row for each id, unchanged.
bool IsPlainLookup(Value x);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_MATH_OPS_H_
