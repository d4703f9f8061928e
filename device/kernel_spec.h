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
#include "device/precision.h"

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

// x[m, k], operands... -> tail(relu?(x * weights + bias), operands...)[m, n] in float32. The
// constants are weights[k, n] and, with `has_bias`, bias[n]. The rows of x and of the output are
// contiguous, and any distance apart.
//
// The tail is optional. Its first input is the layer's float32 result, its other inputs are the
// operands, and it gives float32 and has no kPosition step. The operands all have one shape
// [..., n], whose leading axes count the m rows in row-major order, and any strides.
struct DenseSpec {
  bool has_tail() const { return !tail.input_types.empty(); }
  // The number of inputs, which are x and the tail's operands.
  int input_count() const { return has_tail() ? static_cast<int>(tail.input_types.size()) : 1; }

  bool has_bias = false;
  bool relu = false;
  MapSpec tail = {};
  // The product is at least this precise.
  Precision precision = Precision::kFloat32;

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

// x[rows, n], scale[n]?, shift[n]? -> (x - mean) / sqrt(variance + epsilon) * scale + shift along
// n, in float32. Unless it is `centered`, the mean is taken to be zero, as in RMS normalisation.
struct NormalizeSpec {
  float epsilon = 0;
  bool centered = true;
  bool has_scale = false;
  bool has_shift = false;

  friend bool operator==(const NormalizeSpec&, const NormalizeSpec&) = default;
};

// x[m, d], matrix[n, d], and an operand[m, n] for each of the `adjustments` -> the scores
// x * matrix'[m, n], or the best of each line of scores, in float32. The matrix is read where it
// lies, once for each launch, so it may be a table. The rows of x, of the matrix and of the output
// are contiguous, and any distance apart. The operands are usually broadcast by zero strides.
//
// Unless all scores are kept, the output is [m, 3, k], with k <= n, ordered as by TopKSpec. A
// kernel has one output, so [i, 0] holds the scores, and [i, 1] and [i, 2] hold the quotient and
// the remainder of their positions by kPositionBase, both of which a float32 holds exactly.
struct RowProductSpec {
  // The enum's values are stored in programs, so they must not change.
  enum class Keep : uint8_t { kAll, kLargest, kSmallest };

  static constexpr int64_t kPositionBase = int64_t{1} << 24;

  Keep keep = Keep::kAll;
  // Each is kAdd, kSub, kMul or kDiv, and in turn combines the scores, on the left, with its
  // operand.
  std::vector<MapOp> adjustments;

  friend bool operator==(const RowProductSpec&, const RowProductSpec&) = default;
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

// queries[..., m, d], keys[..., n, d], values[..., n, e], others[..., m, n]... -> [..., m, e], with
// equal leading sizes: softmax(scores(queries * keys', others...)) * values in float32, with the
// softmax along n. The kernel needs no memory of size m * n.
struct AttentionSpec {
  // Scales and masks the products, which are its first input; the others are its remaining inputs.
  // The steps that depend on the products form one chain, which ends in the last register. Each of
  // those steps reads the one before it once, and is a kAdd, a kMul, a kSelect, or a kSub or kDiv
  // that has it as the first operand. No step is a kPosition.
  MapSpec scores = {.input_types = {DType::kFloat32}};
  // Whether weights that the softmax makes NaN, as when all keys are masked, count as zero.
  bool zero_nan_weights = false;

  friend bool operator==(const AttentionSpec&, const AttentionSpec&) = default;
};

// How a recurrent layer computes its next hidden state h from a step's input x. Below, X and H
// stand for a gate's columns of x * input_weights + biases[0] and of h * state_weights + biases[1],
// and the gates are listed in the order of their columns. As in ONNX Runtime, the gates of a GRU or
// an LSTM that has biases take a NaN for infinity. The enum's values are stored in programs, so
// they must not change.
enum class RecurrentCell : uint8_t {
  kTanh,  // One gate: h = tanh(X + H).
  kRelu,  // One gate: h = relu(X + H).
  // z and r = sigmoid(X + H), n = tanh(X + r * H), and h = (1 - z) * n + z * h.
  kGru,
  // As kGru, but n = tanh(X + H), where that H is computed from r * h.
  kGruResetFirst,
  // i, o and f = sigmoid(X + H), g = tanh(X + H), c = f * c + i * g, and h = o * tanh(c).
  kLstm,
};

constexpr int GateCountOf(RecurrentCell cell) {
  if (cell == RecurrentCell::kLstm) return 4;
  return cell == RecurrentCell::kGru || cell == RecurrentCell::kGruResetFirst ? 3 : 1;
}

// An LSTM has two states, h and then c. Every other cell has only h.
constexpr int StateCountOf(RecurrentCell cell) { return cell == RecurrentCell::kLstm ? 2 : 1; }

// x[rows, steps, k], initial[rows, states, n], lengths[rows]? -> the last states [rows, states, n]
// or, with `every_step`, the h of each step [rows, steps, n], in float32. The constants are
// input_weights[k, gates * n], state_weights[n, gates * n] and biases[2, gates * n]. The biases of
// a layer that has none are [0, gates * n].
//
// With `has_lengths`, each row has only as many steps as its int64 length, and the h of its other
// steps is zero. A length outside [0, steps] fails the launch with InvalidArgument. The last states
// of a row with no steps are zero.
struct RecurrentSpec {
  RecurrentCell cell = RecurrentCell::kTanh;
  // Whether each row is read from its own last step back to its first.
  bool reverse = false;
  bool has_lengths = false;
  bool every_step = false;

  friend bool operator==(const RecurrentSpec&, const RecurrentSpec&) = default;
};

using KernelSpec =
    std::variant<MapSpec, DenseSpec, MatMulSpec, ReduceSpec, SoftmaxSpec, NormalizeSpec, GatherSpec,
                 TopKSpec, CumSumSpec, ScatterSpec, AttentionSpec, RecurrentSpec, RowProductSpec>;

// How many constants the kernel takes. In a graph, they follow its inputs.
int ConstantCountOf(const KernelSpec& spec);

// "Map", "Dense", "MatMul" and so on.
std::string_view NameOf(const KernelSpec& spec);

}  // namespace larder

#endif  // LARDER_DEVICE_KERNEL_SPEC_H_
