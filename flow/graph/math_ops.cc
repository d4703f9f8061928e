#include "flow/graph/math_ops.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/graph/layout_ops.h"

namespace larder::graph {
namespace {

Value AddKernel(KernelSpec spec, absl::Span<const Value> inputs, DType type, Dims shape) {
  return inputs.front().builder().Add(KernelOp{std::move(spec)}, inputs, type, std::move(shape));
}

// The operands must all have the same shape.
Value AddStep(MapOp op, absl::Span<const Value> operands, DType type,
              bool is_nominal_cast = false) {
  MapSpec map{.steps = {{.op = op, .type = type}}};
  for (const Value& operand : operands) {
    map.steps[0].operands[map.input_types.size()] = static_cast<int>(map.input_types.size());
    map.input_types.push_back(operand.type());
  }
  return operands.front().builder().Add(KernelOp{std::move(map), is_nominal_cast}, operands, type,
                                        operands.front().shape());
}

// A compute type that holds every value of `type`, if there is one.
DType ComputeTypeFor(DType type) {
  if (IsComputeType(type) || type == DType::kUint64) return type;
  return IsFloatingPoint(type) ? DType::kFloat32 : DType::kInt64;
}

Value Widen(Value x) { return Cast(x, ComputeTypeFor(x.type())); }

void RequireType(Value x, DType type, std::string_view operation) {
  if (x.type() == type) return;
  x.builder().Fail(absl::UnimplementedError(
      absl::StrCat(operation, " needs ", NameOf(type), ", not ", NameOf(x.type()))));
}

void RequireSameType(Value x, DType type) {
  if (x.type() == type) return;
  x.builder().Fail(absl::InvalidArgumentError(
      absl::StrCat("the operands are ", NameOf(x.type()), " and ", NameOf(type))));
}

// Whether `op` gives the same bits for signed and unsigned integers.
bool IgnoresSign(MapOp op) {
  using enum MapOp;
  constexpr std::array kOps = {kAdd, kSub, kMul, kNot, kAnd, kOr, kXor, kEqual, kSelect};
  return std::ranges::count(kOps, op) > 0;
}

Value AsIndices(Value indices) {
  if (indices.type() != DType::kInt32) RequireType(indices, DType::kInt64, "an index");
  return Cast(indices, DType::kInt64);
}

Dims Joined(absl::Span<const Dim> a, absl::Span<const Dim> b, absl::Span<const Dim> c = {}) {
  Dims dims;
  for (const absl::Span<const Dim> part : {a, b, c})
    dims.insert(dims.end(), part.begin(), part.end());
  return dims;
}

Value MultiplyMatrices(Value a, Value b) {
  const absl::Span<const Dim> left = a.shape();
  const absl::Span<const Dim> right = b.shape();
  const Dim& k = right[right.size() - 2];
  if (left.back() != k) {
    a.builder().RequireEqual(
        left.back(), k, absl::StrCat("cannot multiply ", ToString(left), " by ", ToString(right)));
  }
  const MatMulSpec spec{a.type()};
  const absl::Span<const Dim> rows = left.first(left.size() - 1);
  if (right.size() == 2) {
    const Value flat = Reshape(a, {Product(rows), left.back()});
    return Reshape(AddKernel(spec, {flat, b}, a.type(), {Product(rows), right.back()}),
                   Joined(rows, right.last(1)));
  }
  const Dims batch = BroadcastShape(left.first(left.size() - 2), right.first(right.size() - 2));
  return AddKernel(
      spec,
      {BroadcastTo(a, Joined(batch, left.last(2))), BroadcastTo(b, Joined(batch, right.last(2)))},
      a.type(), Joined(batch, rows.last(1), right.last(1)));
}

bool CanBeTable(Value x) {
  return x.node().Is<WeightOp>() && x.rank() == 2 && x.element_count() != 0 &&
         (x.type() == DType::kFloat32 || x.type() == DType::kFloat16);
}

// Whether `x` is rows of a float16 table, which a lookup gives as float32, cast back to float16.
// Undoing that cast can only keep more of the digits that a store has for the rows.
bool IsNarrowedLookup(Value x) {
  return x.type() == DType::kFloat16 && IsCast(x) && IsPlainLookup(x.input(0)) &&
         x.input(0).input(0).type() == DType::kFloat16;
}

Value AddCast(Value x, DType type, bool is_nominal) {
  if (x.type() == type) return x;
  if (const Value inner = WithoutReshape(x); type == DType::kFloat32 && IsNarrowedLookup(inner)) {
    return Reshape(inner.input(0), x.shape());
  }
  // A mask needs no rounding, so its cast may be nominal.
  if (x.type() == DType::kBool && IsFloatingPoint(type) && !IsComputeType(type))
    return Cast(Cast(x, DType::kFloat32), type);
  if (x.node().Is<BroadcastOp>())
    return BroadcastTo(AddCast(x.input(0), type, is_nominal), x.shape());
  return AddStep(MapOp::kCast, {x}, type, is_nominal);
}

}  // namespace

Value Map(MapOp op, absl::Span<const Value> operands) {
  Dims shape;
  for (const Value& operand : operands) shape = BroadcastShape(shape, operand.shape());
  const DType type = operands.back().type();
  const DType wide =
      type == DType::kUint64 && IgnoresSign(op) ? DType::kInt64 : ComputeTypeFor(type);
  std::vector<Value> widened;
  for (const Value& operand : operands) {
    const bool is_condition = op == MapOp::kSelect && widened.empty();
    RequireSameType(operand, is_condition ? DType::kBool : type);
    widened.push_back(BroadcastTo(is_condition ? operand : Cast(operand, wide), shape));
  }
  if (op == MapOp::kEqual || op == MapOp::kLess || op == MapOp::kLessOrEqual) {
    return AddStep(op, widened, DType::kBool);
  }
  return Cast(AddStep(op, widened, wide), type);
}

Value Cast(Value x, DType type) {
  return AddCast(x, type, x.type() == DType::kFloat32 && ComputeTypeFor(type) == DType::kFloat32);
}

Value RoundingCast(Value x, DType type) { return AddCast(x, type, /*is_nominal=*/false); }

Value Scalar(Builder& builder, DType type, double number) {
  MapStep step{.op = MapOp::kConstant, .type = ComputeTypeFor(type)};
  if (IsFloatingPoint(type)) {
    step.real = number;
  } else {
    step.integer = static_cast<int64_t>(std::clamp(number, -0x1p62, 0x1p62));
  }
  return Cast(builder.Add(KernelOp{MapSpec{.steps = {step}}}, {}, step.type, {}), type);
}

Value Positions(Builder& builder, Dims shape, int axis) {
  const MapStep step{.op = MapOp::kPosition, .type = DType::kInt64, .integer = axis};
  return builder.Add(KernelOp{MapSpec{.steps = {step}}}, {}, DType::kInt64, std::move(shape));
}

Value MatMul(Value a, Value b) {
  RequireSameType(b, a.type());
  Value product = MultiplyMatrices(Widen(a.rank() == 1 ? Unsqueeze(a, 0) : a),
                                   Widen(b.rank() == 1 ? Unsqueeze(b, 1) : b));
  if (a.rank() == 1) product = Squeeze(product, product.rank() - 2);
  if (b.rank() == 1) product = Squeeze(product, product.rank() - 1);
  return Cast(product, a.type());
}

Value Reduce(ReduceOp op, Value x, absl::Span<const int> axes) {
  if (axes.empty()) return x;
  Dims shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;

  // Bring the reduced axes together, where the first of them is.
  std::vector<int> order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == axes.front()) order.insert(order.end(), axes.begin(), axes.end());
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  const Value grouped = GroupAxes(Transpose(Widen(x), std::move(order)), axes.front(),
                                  axes.front() + static_cast<int>(axes.size()));
  const bool gives_positions = op >= ReduceOp::kFirstArgMax;
  const Value reduced = AddKernel(ReduceSpec{op, grouped.type()}, {grouped},
                                  gives_positions ? DType::kInt64 : grouped.type(),
                                  {grouped.shape()[0], grouped.shape()[2]});
  return Reshape(gives_positions ? reduced : Cast(reduced, x.type()), std::move(shape));
}

Value Softmax(Value x, int axis, bool log) {
  const Value grouped = GroupAxes(Widen(x), axis, axis + 1);
  RequireType(grouped, DType::kFloat32, "a softmax");
  return Cast(
      Reshape(AddKernel(SoftmaxSpec{log}, {grouped}, grouped.type(), grouped.shape()), x.shape()),
      x.type());
}

Value Normalize(Value x, int axis, float epsilon) {
  const Value rows = Squeeze(GroupAxes(Widen(x), axis, x.rank()), 2);
  RequireType(rows, DType::kFloat32, "a normalisation");
  return Cast(
      Reshape(AddKernel(NormalizeSpec{epsilon}, {rows}, rows.type(), rows.shape()), x.shape()),
      x.type());
}

Value Take(Value data, Value indices, int axis) {
  const absl::Span<const Dim> from = data.shape();
  Dims shape = Joined(from.first(axis), indices.shape(), from.subspan(axis + 1));
  const Dim count = indices.element_count();
  if (axis == 0 && CanBeTable(data)) {
    return Reshape(Cast(Lookup(data, Flatten(indices), {.count = count}), data.type()),
                   std::move(shape));
  }
  // Widening a table before it is read would copy it whole.
  if (axis == 0 && IsCast(data) && CanBeTable(data.input(0))) {
    return AddCast(Take(data.input(0), indices, 0), data.type(),
                   data.node().As<KernelOp>()->is_nominal_cast);
  }
  Dims taken = data.shape();
  taken[axis] = count;
  Dims along(data.rank(), 1);
  along[axis] = count;
  const Value stretched = BroadcastTo(Reshape(AsIndices(indices), std::move(along)), taken);
  return Reshape(TakeAlongAxis(data, stretched, axis), std::move(shape));
}

Value TakeAlongAxis(Value data, Value indices, int axis) {
  for (int other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    const Dim& length = indices.shape()[other];
    if (const Dim fits = Min(length, data.shape()[other]); fits != length) {
      data.builder().RequireEqual(fits, length,
                                  absl::StrCat("indices ", ToString(indices.shape()),
                                               " reach past ", ToString(data.shape())));
    }
    data = Slice(data, other, 0, length);
  }
  return AddKernel(GatherSpec{data.type(), axis}, {data, AsIndices(indices)}, data.type(),
                   indices.shape());
}

Value LinearPositions(absl::Span<const Value> coordinates, absl::Span<const Dim> lengths) {
  std::optional<Value> positions;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Value length = SizeScalar(coordinates[i].builder(), lengths[i]);
    const Value position = Map(MapOp::kWrapIndex, {AsIndices(coordinates[i]), length});
    positions = positions.has_value() ? *positions * length + position : position;
  }
  return *positions;
}

Value Scatter(ScatterOp op, Value data, Value indices, Value updates) {
  RequireSameType(updates, data.type());
  const DType type = op == ScatterOp::kReplace ? data.type() : ComputeTypeFor(data.type());
  const Value stretched = BroadcastTo(AsIndices(indices), updates.shape());
  return Cast(AddKernel(ScatterSpec{op, type}, {Cast(data, type), stretched, Cast(updates, type)},
                        type, data.shape()),
              data.type());
}

Value TopK(Value x, int axis, const Dim& k, bool smallest) {
  const std::string complaint = absl::StrCat("axis ", axis, " of ", ToString(x.shape()),
                                             " does not have ", k.ToString(), " elements");
  x.builder().RequireAtMost(0, k, complaint);
  x.builder().RequireAtMost(k, x.shape()[axis], complaint);
  const Value grouped = GroupAxes(Widen(x), axis, axis + 1);
  Dims shape = x.shape();
  shape[axis] = k;
  return Reshape(AddKernel(TopKSpec{grouped.type(), smallest}, {grouped}, DType::kInt64,
                           {grouped.shape()[0], k, grouped.shape()[2]}),
                 std::move(shape));
}

Value CumSum(Value x, int axis) {
  const Value grouped = GroupAxes(Widen(x), axis, axis + 1);
  const Value sums =
      AddKernel(CumSumSpec{grouped.type()}, {grouped}, grouped.type(), grouped.shape());
  return Reshape(Cast(sums, x.type()), x.shape());
}

Value Lookup(Value table, Value ids, const BagOptions& bags) {
  std::vector<Value> inputs = {table, ids};
  if (bags.offsets.has_value()) inputs.push_back(*bags.offsets);
  for (const Value& integers : absl::MakeConstSpan(inputs).subspan(1)) {
    if (integers.type() != DType::kInt32) RequireType(integers, DType::kInt64, "an id or offset");
  }
  if (bags.weights.has_value()) inputs.push_back(*bags.weights);
  return table.builder().Add(
      LookupOp{bags.pooling, bags.offsets.has_value(), bags.weights.has_value(), bags.padding_id,
               bags.ends_with_ids},
      inputs, RowFormat(table.type()).value_type(), {bags.count, table.shape()[1]});
}

bool IsCast(Value x) {
  const auto* map = x.node().As<MapSpec>();
  return map != nullptr && map->steps.size() == 1 && map->steps[0].op == MapOp::kCast;
}

bool IsPlainLookup(Value x) {
  return x.node().Is<LookupOp>() && x.type() == DType::kFloat32 && x.node().inputs.size() == 2 &&
         x.input(1).shape()[0] == x.shape()[0];
}

}  // namespace larder::graph
