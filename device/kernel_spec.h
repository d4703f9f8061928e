// Describes the primitives, such as elementwise maps and matrix products, to which every ONNX
// operator is lowered and which a backend implements. A spec fixes what a kernel computes; the
// shapes come with each launch. Specs are plain values, safe to share between threads while
// unmodified, and kernel_check.h validates them.
//
// Unless a spec says otherwise, operands may have any strides and any size may be zero. An output
// overlaps neither itself nor an input. NaN propagates through every primitive.

#ifndef LARDER_DEVICE_KERNEL_SPEC_H_
#define LARDER_DEVICE_KERNEL_SPEC_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "device/dtype.h"

namespace larder {

// The operation of one step of an elementwise map. A step's type is the type of its result, and its
// operands have that type too unless noted. Constants, casts and selects take any type but string.
// The other operations take compute types (see IsComputeType), but only logic, comparisons, kMin
// and kMax take bool. Integers wrap on overflow. The enum's values are stored in programs, so they
// must not change.
enum class MapOp : uint8_t {
  // No operand.
  kConstant,  // The step's `real` or `integer`, by its type.
  kPosition,  // The element's int64 position along axis `integer`.

  // One operand.
  kCast,  // Floats truncate to integers and saturate; NaN gives 0. Only zero gives false.
  kNeg,
  kAbs,
  kSign,
  kRelu,
  kNot,    // Logical for bool, bitwise for integers; so are kAnd, kOr and kXor.
  kFloor,  // This and the rest of the group take floating point only.
  kCeil,
  kRound,  // Halves go to even.
  kSqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTanh,
  kErf,
  kSigmoid,
  kSoftplus,

  // Two operands. An integer division by zero fails the launch with InvalidArgument.
  kAdd,
  kSub,
  kMul,
  kDiv,        // Integers truncate.
  kMod,        // Integers; has the divisor's sign.
  kRemainder,  // Has the dividend's sign.
  kPow,        // A negative power of an integer truncates, and is 0 for a base of 0.
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kEqual,  // Comparisons take two operands of one type and give bool.
  kLess,
  kLessOrEqual,
  kWrapIndex,  // (i, n) of int64: i, or i + n if negative. OutOfRange unless -n <= i < n.

  // Three operands.
  kSelect,  // (bool condition, if true, if false).
};

int OperandCountOf(MapOp op);
std::string_view NameOf(MapOp op);

struct MapStep {
  MapOp op = MapOp::kConstant;
  DType type = DType::kFloat32;
  // The registers that the step reads. A map's registers are numbered with its inputs first, and
  // then the result of each step in order.
  std::array<int, 3> operands = {};
  double real = 0;
  int64_t integer = 0;

  friend bool operator==(const MapStep&, const MapStep&) = default;
};

// A fused elementwise expression. Every input has the output's shape, and the output is the last
// register. With one input and no steps it is a strided copy of any type but string.
struct MapSpec {
  std::vector<DType> input_types;
  std::vector<MapStep> steps;

  friend bool operator==(const MapSpec&, const MapSpec&) = default;
};

// x[m, k] -> relu?(x * weights + bias)[m, n] in float32. The constants are weights[k, n] and, with
// `has_bias`, bias[n]. The rows of x and of the output are contiguous, and any distance apart.
struct DenseSpec {
  bool has_bias = false;
  bool relu = false;

  friend bool operator==(const DenseSpec&, const DenseSpec&) = default;
};

// a[..., m, k], b[..., k, n] -> [..., m, n], with equal leading sizes. Any compute type but bool.
struct MatMulSpec {
  DType type = DType::kFloat32;

  friend bool operator==(const MatMulSpec&, const MatMulSpec&) = default;
};

enum class ReduceOp : uint8_t {
  kSum,
  kMean,
  kProduct,
  kMax,
  kMin,
  kFirstArgMax,  // These four give int64 positions, and fail with InvalidArgument if n is 0.
  kLastArgMax,
  kFirstArgMin,
  kLastArgMin,
};

std::string_view NameOf(ReduceOp op);

// x[outer, n, inner] -> [outer, inner], in any compute type. Over no elements a mean is 0, and the
// other operations give their identity: for a maximum, minus infinity or the lowest integer. A mean
// of integers truncates, and a sum of bools is whether any is true. ArgMax and ArgMin prefer a NaN
// to any number.
struct ReduceSpec {
  ReduceOp op = ReduceOp::kSum;
  DType type = DType::kFloat32;

  friend bool operator==(const ReduceSpec&, const ReduceSpec&) = default;
};

// x[outer, n, inner] -> the same shape: the softmax along n, or its logarithm, in float32.
struct SoftmaxSpec {
  bool log = false;

  friend bool operator==(const SoftmaxSpec&, const SoftmaxSpec&) = default;
};

// x[rows, n] -> (x - mean) / sqrt(variance + epsilon) along n, in float32.
struct NormalizeSpec {
  float epsilon = 0;

  friend bool operator==(const NormalizeSpec&, const NormalizeSpec&) = default;
};

// data, indices -> output[p] = data[p with p[axis] replaced by indices[p]], all of one rank. The
// int64 indices have the output's shape, usually broadcast by zero strides. The data has the
// output's shape too, except along `axis`. A negative index counts from the end, and an index
// outside the axis fails the launch with OutOfRange. Any type but string.
struct GatherSpec {
  DType type = DType::kFloat32;
  int axis = 0;

  friend bool operator==(const GatherSpec&, const GatherSpec&) = default;
};

// x[outer, n, inner] -> int64[outer, k, inner], with k <= n: the positions along n of the k largest
// or smallest elements, best first. NaN is best of all, and ties go to the earlier position. Any
// compute type but bool.
struct TopKSpec {
  DType type = DType::kFloat32;
  bool smallest = false;

  friend bool operator==(const TopKSpec&, const TopKSpec&) = default;
};

// x[outer, n, inner] -> the same shape: the sum along n of each element and those before it. Any
// compute type but bool.
struct CumSumSpec {
  DType type = DType::kFloat32;

  friend bool operator==(const CumSumSpec&, const CumSumSpec&) = default;
};

// The enum's values are stored in programs, so they must not change.
enum class ScatterOp : uint8_t { kReplace, kAdd, kMultiply, kMin, kMax };

// data[outer, n, inner], indices[outer, m, inner], updates[outer, m, inner] -> a copy of the data
// in which, for j = 0 to m - 1 in turn, [i, indices[i, j, l], l] is combined with updates[i, j, l].
// Indices follow GatherSpec's rules. kReplace takes any type but string, and the rest any compute
// type but bool.
struct ScatterSpec {
  ScatterOp op = ScatterOp::kReplace;
  DType type = DType::kFloat32;

  friend bool operator==(const ScatterSpec&, const ScatterSpec&) = default;
};

using KernelSpec = std::variant<MapSpec, DenseSpec, MatMulSpec, ReduceSpec, SoftmaxSpec,
                                NormalizeSpec, GatherSpec, TopKSpec, CumSumSpec, ScatterSpec>;

// "Map", "Dense", "MatMul" and so on.
std::string_view NameOf(const KernelSpec& spec);

}  // namespace larder

#endif  // LARDER_DEVICE_KERNEL_SPEC_H_
