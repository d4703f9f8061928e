// The operators of quantised models. They are computed in float32, which holds their integers
// exactly. Quantised tables are recognised earlier; see quantized_tables.h.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

Value AsFloats(Value x) { return Cast(x, DType::kFloat32); }

Value Clamp(Value x, double lowest, double highest) {
  return Map(MapOp::kMin, {Map(MapOp::kMax, {x, Scalar(x, lowest)}), Scalar(x, highest)});
}

bool IsCodeType(DType type) {
  return type == DType::kInt8 || type == DType::kUint8 || type == DType::kInt16 ||
         type == DType::kUint16;
}

// Reads the attribute "output_dtype".
absl::StatusOr<DType> OutputTypeOf(RuleCall& call, DType absent) {
  const int64_t number = call.Int("output_dtype", 0);
  if (const std::optional<DType> type = number == 0 ? absent : DTypeFromNumber(number))
    return *type;
  return absl::UnimplementedError(absl::StrCat("element type ", number, " is not supported"));
}

// Repeats each position along `axis` `times` times, and keeps the first `length` positions.
Value RepeatAlong(Value x, int axis, int64_t times, const Dim& length) {
  Dims stretched = x.shape();
  stretched.insert(stretched.begin() + axis + 1, times);
  Dims merged = x.shape();
  merged[axis] = merged[axis] * times;
  return Slice(Reshape(BroadcastTo(Unsqueeze(x, axis + 1), stretched), merged), axis, 0, length);
}

// Makes the scale or the zero point of a QuantizeLinear or DequantizeLinear broadcast to the data.
absl::StatusOr<Value> SpreadOverData(RuleCall& call, Value numbers) {
  const Dims& data = call.input(0).shape();
  const int64_t block_size = call.Int("block_size", 0);
  if (block_size == 0 && numbers.rank() <= 1 && numbers.element_count() == 1) {
    call.Ignore("axis");
    return Reshape(AsFloats(numbers), {});
  }
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(static_cast<int>(data.size()), 1));
  constexpr std::string_view kName = "the scale or zero point";
  if (block_size == 0) {
    Dims along(data.size(), 1);
    along[axis] = data[axis];
    return Reshape(RequireShape(AsFloats(numbers), {data[axis]}, kName), std::move(along));
  }
  const std::optional<int64_t> length = data[axis].constant();
  if (block_size < 0) return absl::InvalidArgumentError("'block_size' is negative");
  if (!length.has_value()) return absl::UnimplementedError("the blocks' axis varies in length");
  const int64_t times = std::clamp<int64_t>(*length, 1, block_size);
  Dims blocks = data;
  blocks[axis] = CeilDiv(*length, times);
  return RepeatAlong(RequireShape(AsFloats(numbers), blocks, kName), axis, times, *length);
}

// Saturates to the range of `type`.
Value ToCodes(Value x, Value scale, std::optional<Value> zero_point, DType type) {
  const Value steps = Map(MapOp::kRound, {x / scale});
  return Cast(zero_point.has_value() ? steps + *zero_point : steps, type);
}

Lowered LowerQuantizeLinear(RuleCall& call) {
  call.Ignore("saturate");  // It concerns only 8-bit floats.
  std::optional<Value> zero_point = call.optional_input(2);
  LARDER_ASSIGN_OR_RETURN(const DType type,
                          OutputTypeOf(call, zero_point ? zero_point->type() : DType::kUint8));
  if (!IsCodeType(type) || !IsFloatingPoint(call.input(0).type()) || call.Int("precision", 0) > 1)
    return absl::UnimplementedError("only floats are quantised, in float32, to 8 or 16 bits");
  LARDER_ASSIGN_OR_RETURN(const Value scale, SpreadOverData(call, call.input(1)));
  if (zero_point.has_value()) {
    LARDER_ASSIGN_OR_RETURN(zero_point, SpreadOverData(call, *zero_point));
  }
  return ToCodes(AsFloats(call.input(0)), scale, zero_point, type);
}

Lowered LowerDequantizeLinear(RuleCall& call) {
  const Value codes = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const DType type, OutputTypeOf(call, call.input(1).type()));
  if (!IsFloatingPoint(type) || !(IsCodeType(codes.type()) || codes.type() == DType::kInt32))
    return absl::UnimplementedError("only integers of 8 to 32 bits are dequantised, to floats");
  LARDER_ASSIGN_OR_RETURN(const Value scale, SpreadOverData(call, call.input(1)));
  Value steps = AsFloats(codes);
  if (const std::optional<Value> given = call.optional_input(2)) {
    LARDER_ASSIGN_OR_RETURN(const Value zero_point, SpreadOverData(call, *given));
    steps = steps - zero_point;
  }
  return Cast(steps * scale, type);
}

Lowered LowerDynamicQuantizeLinear(RuleCall& call) {
  constexpr double kLastCode = 255;
  const Value x = call.input(0);
  if (x.type() != DType::kFloat32) return absl::InvalidArgumentError("the input is not float32");
  const Value zero = Scalar(x, 0);
  const auto extreme = [&](ReduceOp reduce, MapOp with_zero) {
    return Map(with_zero, {Reshape(Reduce(reduce, Flatten(x), {0}), {}), zero});
  };
  const Value lowest = extreme(ReduceOp::kMin, MapOp::kMin);
  const Value range = extreme(ReduceOp::kMax, MapOp::kMax) - lowest;
  const Value scale = Select(Equal(range, zero), Scalar(x, 1), range / Scalar(x, kLastCode));
  const Value zero_point = Map(MapOp::kRound, {Clamp(zero - lowest / scale, 0, kLastCode)});
  call.SetOutput(1, scale);
  call.SetOutput(2, Cast(zero_point, DType::kUint8));
  return ToCodes(x, scale, zero_point, DType::kUint8);
}

// Splits each byte of a matrix into codes of `bits` bits, the lowest bits first.
Value UnpackCodes(Value bytes, int64_t bits) {
  const int64_t per_byte = 8 / bits;
  std::vector<Value> codes;
  Value rest = Unsqueeze(AsFloats(bytes), 2);
  for (int64_t i = 1; i < per_byte; ++i) {
    const Value higher = Map(MapOp::kFloor, {rest * (1.0 / (1 << bits))});
    codes.push_back(rest - higher * (1 << bits));
    rest = higher;
  }
  codes.push_back(rest);
  return Reshape(Concat(codes, 2), {bytes.shape()[0], bytes.shape()[1] * per_byte});
}

// The weights are dequantised once, at load, so the layer runs as the float model's does.
Lowered LowerMatMulNBits(RuleCall& call) {
  // It only allows the activations to be rounded.
  call.Ignore("accuracy_level");
  const int64_t depth = call.Int("K", 0);
  const int64_t columns = call.Int("N", 0);
  const int64_t bits = call.Int("bits", 4);
  const int64_t block_size = call.Int("block_size", 0);
  constexpr int64_t kLongest = int64_t{1} << 30;
  const auto is_size = [](int64_t size) { return size > 0 && size <= kLongest; };
  if (!is_size(depth) || !is_size(columns) || !is_size(block_size) || call.input(0).rank() == 0)
    return absl::InvalidArgumentError("it needs an input with axes, 'K', 'N' and 'block_size'");
  const Value packed = call.input(1);
  if ((bits != 2 && bits != 4 && bits != 8) || call.optional_input(4).has_value() ||
      call.Int("weight_prepacked", 0) != 0 || packed.type() != DType::kUint8 ||
      packed.element_count() == 0) {
    return absl::UnimplementedError("only 2, 4 or 8 bits in the plain layout are supported");
  }
  const int64_t blocks = CeilDiv(depth, block_size);
  const auto by_column = [&](Value x, int64_t count) { return Reshape(x, {columns, count}); };
  const Value codes = UnpackCodes(by_column(packed, blocks * block_size * bits / 8), bits);
  Value zero_points = Scalar(codes, 1 << (bits - 1));
  if (const std::optional<Value> given = call.optional_input(3)) {
    zero_points = given->type() == DType::kUint8
                      ? UnpackCodes(by_column(*given, CeilDiv(blocks * bits, 8)), bits)
                      : by_column(AsFloats(*given), blocks);
    zero_points = Unsqueeze(Slice(zero_points, 1, 0, blocks), 2);
  }
  const Value scales = Unsqueeze(by_column(AsFloats(call.input(2)), blocks), 2);
  const Value weights = (Reshape(codes, {columns, blocks, block_size}) - zero_points) * scales;
  Value y = MatMul(AsFloats(call.input(0)),
                   SwapAxes(Slice(by_column(weights, blocks * block_size), 1, 0, depth), 0, 1));
  if (const std::optional<Value> bias = call.optional_input(5))
    y = y + RequireShape(AsFloats(*bias), {columns}, "the bias");
  return Cast(y, call.input(0).type());
}

// Returns an operand of MatMulInteger less its zero points, as floats. A vector of zero points has
// one for each row of the left operand, or for each column of the right.
Value CenteredOperand(RuleCall& call, int side) {
  const Value x = AsFloats(call.input(side));
  std::optional<Value> zero_points = call.optional_input(side + 2);
  if (!zero_points.has_value()) return x;
  if (zero_points->element_count() == 1) zero_points = Reshape(*zero_points, {});
  if (side == 0 && zero_points->rank() == 1) zero_points = Unsqueeze(*zero_points, 1);
  return x - BroadcastTo(AsFloats(*zero_points), x.shape());
}

Lowered LowerMatMulInteger(RuleCall& call) {
  // A sum of this many products of differences of bytes stays below 2^24, and so is exact.
  constexpr int64_t kExactDepth = 256;
  constexpr int64_t kMostParts = 256;
  for (const Value& operand : call.tensors()) {
    if (operand.type() != DType::kInt8 && operand.type() != DType::kUint8)
      return absl::InvalidArgumentError("an operand is neither int8 nor uint8");
  }
  if (call.input(0).rank() == 0 || call.input(1).rank() == 0)
    return absl::InvalidArgumentError("an operand is a scalar");
  const Value a = CenteredOperand(call, 0);
  const Value b = CenteredOperand(call, 1);
  const int b_axis = std::max(b.rank() - 2, 0);
  const int64_t depth = a.shape().back().constant().value_or(0);
  if (depth == 0 || depth > kExactDepth * kMostParts || b.shape()[b_axis] != depth)
    return MatMul(Cast(a, DType::kInt32), Cast(b, DType::kInt32));
  std::optional<Value> sum;
  for (int64_t begin = 0; begin < depth; begin += kExactDepth) {
    const int64_t count = std::min(kExactDepth, depth - begin);
    const Value part =
        Cast(MatMul(Slice(a, a.rank() - 1, begin, count), Slice(b, b_axis, begin, count)),
             DType::kInt32);
    sum = sum.has_value() ? *sum + part : part;
  }
  return *sum;
}

}  // namespace

Rules QuantizationRules() {
  return {
      {"DequantizeLinear", LowerDequantizeLinear, 2, 1},
      {"DynamicQuantizeLinear", LowerDynamicQuantizeLinear},
      {"MatMulInteger", LowerMatMulInteger, 2, 2},
      {"QuantizeLinear", LowerQuantizeLinear, 2, 1},
      {"com.microsoft.DequantizeLinear", LowerDequantizeLinear, 2, 1},
      {"com.microsoft.MatMulNBits", LowerMatMulNBits, 3, 3},
      {"com.microsoft.QuantizeLinear", LowerQuantizeLinear, 2, 1},
  };
}

}  // namespace larder::graph
