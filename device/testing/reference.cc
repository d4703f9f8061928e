#include "device/testing/reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <variant>

#include "absl/status/status.h"
#include "base/status.h"

namespace larder {
namespace {

using Arrays = std::vector<Array>;
using Wide = __int128;

ExactNumber Wrap(DType type, Wide value) {
  const auto low = static_cast<Wide>(LowestOf(type));
  const Wide mask = static_cast<Wide>(HighestOf(type)) - low;
  return static_cast<ExactNumber>(((value - low) & mask) + low);
}

ExactNumber Cast(DType from, DType to, ExactNumber x) {
  if (to == DType::kBool) return x != 0 ? 1 : 0;
  if (IsFloatingPoint(to)) return RoundTo(to, x);
  if (!IsFloatingPoint(from)) return Wrap(to, static_cast<Wide>(x));
  return std::isnan(x) ? 0 : std::clamp(std::trunc(x), LowestOf(to), HighestOf(to));
}

ExactNumber RealResult(MapOp op, ExactNumber a, ExactNumber b) {
  // clang-format off
  switch (op) {
    case MapOp::kNeg: return -a;
    case MapOp::kAbs: return std::abs(a);
    case MapOp::kSign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0L, a);
    case MapOp::kRelu: return a < 0 ? 0 : a;
    case MapOp::kFloor: return std::floor(a);
    case MapOp::kCeil: return std::ceil(a);
    case MapOp::kRound: return std::nearbyint(a);
    case MapOp::kSqrt: return std::sqrt(a);
    case MapOp::kExp: return std::exp(a);
    case MapOp::kLog: return std::log(a);
    case MapOp::kSin: return std::sin(a);
    case MapOp::kCos: return std::cos(a);
    case MapOp::kTanh: return std::tanh(a);
    case MapOp::kErf: return std::erf(a);
    case MapOp::kSigmoid: return 1 / (1 + std::exp(-a));
    case MapOp::kSoftplus: return a > 100 ? a : std::log1p(std::exp(a));
    case MapOp::kAdd: return a + b;
    case MapOp::kSub: return a - b;
    case MapOp::kMul: return a * b;
    case MapOp::kDiv: return a / b;
    case MapOp::kRemainder: return std::fmod(a, b);
    // glibc's powl(-inf, -2^63) is infinite.
    case MapOp::kPow: return std::pow(static_cast<double>(a), static_cast<double>(b));
    case MapOp::kMin: return std::isunordered(a, b) ? a + b : std::min(a, b);
    default: return std::isunordered(a, b) ? a + b : std::max(a, b);
  }
  // clang-format on
}

Wide Power(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? Power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto half = static_cast<uint64_t>(Power(base, exponent / 2));
  return Wide{half * half * static_cast<uint64_t>(exponent % 2 == 0 ? 1 : base)};
}

// Returns the exact result, which the caller wraps to the operands' type.
Wide IntegerResult(MapOp op, Wide a, Wide b) {
  // clang-format off
  switch (op) {
    case MapOp::kNot: return ~a;
    case MapOp::kAnd: return a & b;
    case MapOp::kOr: return a | b;
    case MapOp::kXor: return a ^ b;
    case MapOp::kAdd: return a + b;
    case MapOp::kSub: return a - b;
    case MapOp::kMul: return a * b;
    case MapOp::kDiv: return a / b;
    case MapOp::kMod: return (a % b + b) % b;
    case MapOp::kRemainder: return a % b;
    case MapOp::kPow: return Power(a, b);
    default:
      return static_cast<Wide>(
          RealResult(op, static_cast<ExactNumber>(a), static_cast<ExactNumber>(b)));
  }
  // clang-format on
}

ExactNumber Apply(MapOp op, DType type, ExactNumber a, ExactNumber b) {
  if (IsFloatingPoint(type)) return RealResult(op, a, b);
  return Wrap(type, IntegerResult(op, static_cast<Wide>(a), static_cast<Wide>(b)));
}

// How many elements one step along `axis` passes in row-major order.
int64_t StepOf(const Shape& shape, int64_t axis) {
  return ElementCountOf(Shape(shape.begin() + axis + 1, shape.end()));
}

absl::StatusOr<ExactNumber> Evaluate(const MapStep& step, DType first_type, ExactNumber a,
                                     ExactNumber b, ExactNumber c) {
  const bool is_real = IsFloatingPoint(step.type);
  // clang-format off
  switch (step.op) {
    case MapOp::kConstant:
      return is_real ? RoundTo(step.type, step.real) : Cast(DType::kInt64, step.type, step.integer);
    case MapOp::kCast: return Cast(first_type, step.type, a);
    case MapOp::kEqual: return a == b ? 1 : 0;
    case MapOp::kLess: return a < b ? 1 : 0;
    case MapOp::kLessOrEqual: return a <= b ? 1 : 0;
    case MapOp::kSelect: return a != 0 ? b : c;
    case MapOp::kWrapIndex:
      if (a < -b || a >= b) return absl::OutOfRangeError("");
      return a < 0 ? a + b : a;
    default: break;
  }
  // clang-format on
  if (is_real) return RoundTo(step.type, RealResult(step.op, a, b));
  if (step.op >= MapOp::kDiv && step.op <= MapOp::kRemainder && b == 0) {
    return absl::InvalidArgumentError("");
  }
  return Apply(step.op, step.type, a, b);
}

absl::StatusOr<ExactNumbers> Compute(const MapSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  std::vector<DType> types = spec.input_types;
  std::vector<ExactNumbers> registers;
  for (const Array& input : operands) registers.push_back(input.values());
  for (const MapStep& step : spec.steps) {
    ExactNumbers results(ElementCountOf(shape));
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      if (step.op == MapOp::kPosition) {
        const int64_t position = i / StepOf(shape, step.integer) % shape[step.integer];
        results[i] = position;
        continue;
      }
      const int count = OperandCountOf(step.op);
      const auto operand = [&](int j) { return j < count ? registers[step.operands[j]][i] : 0; };
      const DType first_type = count > 0 ? types[step.operands[0]] : step.type;
      LARDER_ASSIGN_OR_RETURN(results[i],
                              Evaluate(step, first_type, operand(0), operand(1), operand(2)));
    }
    registers.push_back(results);
    types.push_back(step.type);
  }
  return registers.back();
}

absl::StatusOr<ExactNumbers> Compute(const MatMulSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  const ExactNumbers a = operands[0].values();
  const ExactNumbers b = operands[1].values();
  const int64_t m = shape[shape.size() - 2];
  const int64_t k = operands[0].shape().back();
  const int64_t n = shape.back();
  const bool is_real = IsFloatingPoint(spec.type);
  ExactNumbers sums(ElementCountOf(shape));
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const ExactNumber* left = a.data() + i / n * k;
    const ExactNumber* right = b.data() + i / (m * n) * k * n;
    ExactNumber sum = 0;
    for (int64_t l = 0, j = i % n; l < k; ++l, j += n) {
      sum = is_real ? sum + left[l] * right[j]
                    : Apply(MapOp::kAdd, spec.type, sum,
                            Apply(MapOp::kMul, spec.type, left[l], right[j]));
    }
    sums[i] = sum;
  }
  return sums;
}

absl::StatusOr<ExactNumbers> Compute(const DenseSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  const int weights = spec.input_count();
  LARDER_ASSIGN_OR_RETURN(ExactNumbers sums,
                          Compute(MatMulSpec{}, {operands[0], operands[weights]}, shape));
  const ExactNumbers bias = spec.has_bias ? operands[weights + 1].values() : ExactNumbers{0};
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] += bias[i % bias.size()];
    if (spec.relu && sums[i] < 0) sums[i] = 0;
  }
  if (!spec.has_tail() || sums.empty()) return sums;
  Arrays inputs(operands.begin(), operands.begin() + weights);
  inputs[0] = Array::Contiguous(DType::kFloat32, shape).Assign(sums);
  return Compute(spec.tail, inputs, shape);
}

// Replaces each line along the middle axis of x[outer, n, inner] by `length` numbers.
template <typename Function>
ExactNumbers ReplaceLines(const Array& x, int64_t length, const Function& function) {
  const Shape shape = x.shape();
  const int64_t n = shape[1];
  const int64_t inner = StepOf(shape, 1);
  const ExactNumbers values = x.values();
  ExactNumbers results(shape[0] * length * inner);
  for (int64_t i = 0; length > 0 && i < shape[0] * inner; ++i) {
    ExactNumbers line;
    for (int64_t j = 0; j < n; ++j) line.push_back(values[(i / inner * n + j) * inner + i % inner]);
    line = function(line);
    for (int64_t j = 0; j < length; ++j)
      results[(i / inner * length + j) * inner + i % inner] = line[j];
  }
  return results;
}

ExactNumber Fold(MapOp op, DType type, ExactNumber total, const ExactNumbers& line) {
  for (const ExactNumber x : line) total = Apply(op, type, total, x);
  return total;
}

ExactNumber SumOf(const ExactNumbers& line) { return Fold(MapOp::kAdd, DType::kFloat64, 0, line); }

ExactNumber Reduce(ReduceOp op, DType type, const ExactNumbers& line) {
  const bool is_real = IsFloatingPoint(type);
  const ExactNumber max = Fold(MapOp::kMax, type, is_real ? -kInfinity : LowestOf(type), line);
  const ExactNumber min = Fold(MapOp::kMin, type, is_real ? kInfinity : HighestOf(type), line);
  const ExactNumber mean = SumOf(line) / std::max<size_t>(line.size(), 1);
  const auto positions_of = [&](ExactNumber wanted) {
    ExactNumbers positions;
    for (size_t j = 0; j < line.size(); ++j) {
      if (line[j] == wanted || std::isnan(line[j])) positions.push_back(j);
    }
    return positions;
  };
  // clang-format off
  switch (op) {
    case ReduceOp::kSum: return type == DType::kBool ? max : Fold(MapOp::kAdd, type, 0, line);
    case ReduceOp::kMean: return is_real ? mean : std::trunc(mean);
    case ReduceOp::kProduct: return Fold(MapOp::kMul, type, 1, line);
    case ReduceOp::kMax: return max;
    case ReduceOp::kMin: return min;
    case ReduceOp::kFirstArgMax: return positions_of(max).front();
    case ReduceOp::kLastArgMax: return positions_of(max).back();
    case ReduceOp::kFirstArgMin: return positions_of(min).front();
    default: return positions_of(min).back();
  }
  // clang-format on
}

absl::StatusOr<ExactNumbers> Compute(const ReduceSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  if (spec.op >= ReduceOp::kFirstArgMax && operands[0].shape()[1] == 0 &&
      ElementCountOf(shape) > 0) {
    return absl::InvalidArgumentError("");
  }
  return ReplaceLines(operands[0], 1, [&](const ExactNumbers& line) {
    return ExactNumbers{Reduce(spec.op, spec.type, line)};
  });
}

absl::StatusOr<ExactNumbers> Compute(const SoftmaxSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  return ReplaceLines(operands[0], shape[1], [&](ExactNumbers line) {
    const ExactNumber max = Fold(MapOp::kMax, DType::kFloat64, -kInfinity, line);
    ExactNumber sum = 0;
    for (const ExactNumber x : line) sum += std::exp(x - max);
    for (ExactNumber& x : line) x = spec.log ? x - max - std::log(sum) : std::exp(x - max) / sum;
    return line;
  });
}

absl::StatusOr<ExactNumbers> Compute(const NormalizeSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  const ExactNumbers scale = spec.has_scale ? operands[1].values() : ExactNumbers(shape[1], 1);
  const ExactNumbers shift = spec.has_shift ? operands.back().values() : ExactNumbers(shape[1], 0);
  return ReplaceLines(operands[0], shape[1], [&](ExactNumbers line) {
    const ExactNumber mean = spec.centered ? SumOf(line) / line.size() : 0;
    ExactNumber variance = 0;
    for (const ExactNumber x : line) variance += (x - mean) * (x - mean) / line.size();
    for (size_t j = 0; j < line.size(); ++j) {
      line[j] = (line[j] - mean) / std::sqrt(variance + spec.epsilon) * scale[j] + shift[j];
    }
    return line;
  });
}

absl::StatusOr<ExactNumbers> Compute(const AttentionSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  if (ElementCountOf(shape) == 0) return ExactNumbers();
  const auto array_of = [](const Shape& sizes, const ExactNumbers& values) {
    return Array::Contiguous(DType::kFloat32, sizes).Assign(values);
  };
  const size_t rows = shape.size() - 2;
  const int64_t n = operands[1].shape()[rows];
  const int64_t depth = operands[1].shape().back();
  if (n == 0) return ExactNumbers(ElementCountOf(shape));
  Shape square = shape;
  square.back() = n;
  const ExactNumbers queries = operands[0].values();
  const ExactNumbers keys = operands[1].values();
  ExactNumbers products(ElementCountOf(square));
  for (int64_t i = 0; i < std::ssize(products); ++i) {
    const int64_t key = i / (shape[rows] * n) * n + i % n;
    for (int64_t l = 0; l < depth; ++l)
      products[i] += queries[i / n * depth + l] * keys[key * depth + l];
  }
  Arrays inputs = {array_of(square, products)};
  inputs.insert(inputs.end(), operands.begin() + 3, operands.end());
  LARDER_ASSIGN_OR_RETURN(const ExactNumbers scores, Compute(spec.scores, inputs, square));
  const Shape lines = {std::ssize(scores) / n, n, 1};
  LARDER_ASSIGN_OR_RETURN(ExactNumbers weights,
                          Compute(SoftmaxSpec{}, {array_of(lines, scores)}, lines));
  for (ExactNumber& weight : weights)
    weight = spec.zero_nan_weights && std::isnan(weight) ? 0 : weight;
  return Compute(MatMulSpec{}, {array_of(square, weights), operands[2]}, shape);
}

absl::StatusOr<ExactNumbers> Compute(const GatherSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  const ExactNumbers data = operands[0].values();
  const int64_t n = operands[0].shape()[spec.axis];
  const int64_t inner = StepOf(shape, spec.axis);
  ExactNumbers results = operands[1].values();
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    const auto index = static_cast<int64_t>(results[i]);
    if (index < -n || index >= n) return absl::OutOfRangeError("");
    results[i] = data[(i / inner / shape[spec.axis] * n + (index + n) % n) * inner + i % inner];
  }
  return results;
}

absl::StatusOr<ExactNumbers> Compute(const TopKSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  return ReplaceLines(operands[0], shape[1], [&](const ExactNumbers& line) {
    std::vector<size_t> order(line.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](size_t i, size_t j) {
      if (std::isnan(line[i])) return !std::isnan(line[j]);
      return spec.smallest ? line[i] < line[j] : line[i] > line[j];
    });
    return ExactNumbers(order.begin(), order.end());
  });
}

absl::StatusOr<ExactNumbers> Compute(const RowProductSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  const int64_t m = shape[0];
  const int64_t n = operands[1].shape()[0];
  const int64_t d = operands[1].shape()[1];
  const ExactNumbers x = operands[0].values();
  const ExactNumbers matrix = operands[1].values();
  ExactNumbers scores(m * n);
  for (int64_t i = 0; i < m * n; ++i) {
    for (int64_t l = 0; l < d; ++l) scores[i] += x[i / n * d + l] * matrix[i % n * d + l];
    scores[i] = RoundTo(DType::kFloat32, scores[i]);
  }
  for (size_t step = 0; step < spec.adjustments.size(); ++step) {
    const ExactNumbers others = operands[2 + step].values();
    for (int64_t i = 0; i < m * n; ++i)
      scores[i] = Apply(spec.adjustments[step], DType::kFloat32, scores[i], others[i]);
  }
  if (spec.keep == RowProductSpec::Keep::kAll) return scores;

  const int64_t k = shape[2];
  const ExactNumbers positions =
      *Compute(TopKSpec{.smallest = spec.keep == RowProductSpec::Keep::kSmallest},
               {Array::Contiguous(DType::kFloat32, {m, n, 1}).Assign(scores)}, {m, k, 1});
  ExactNumbers best(m * 3 * k);
  for (int64_t i = 0; i < m * k; ++i) {
    const auto position = static_cast<int64_t>(positions[i]);
    const auto digits = std::div(position, RowProductSpec::kPositionBase);
    ExactNumber* const to = &best[i / k * 3 * k + i % k];
    to[0] = scores[i / k * n + position];
    to[k] = static_cast<ExactNumber>(digits.quot);
    to[2 * k] = static_cast<ExactNumber>(digits.rem);
  }
  return best;
}

absl::StatusOr<ExactNumbers> Compute(const CumSumSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  return ReplaceLines(operands[0], shape[1], [&](ExactNumbers line) {
    ExactNumber sum = 0;
    for (ExactNumber& x : line) x = sum = Apply(MapOp::kAdd, spec.type, sum, x);
    return line;
  });
}

// x * weights + bias, where `x` is as long as the weights have rows.
ExactNumbers Affine(const ExactNumber* x, const ExactNumbers& weights, ExactNumbers bias) {
  for (size_t i = 0; i < weights.size(); ++i)
    bias[i % bias.size()] += x[i / bias.size()] * weights[i];
  return bias;
}

// `states` holds h and then any c, and `x` is the input's share of the gates.
ExactNumbers NextStates(RecurrentCell cell, const ExactNumbers& x, const ExactNumbers& weights,
                        const ExactNumbers& bias, bool keeps_nan, ExactNumbers states) {
  const size_t n = states.size() / StateCountOf(cell);
  const auto tanh = [&](ExactNumber sum) {
    return std::isnan(sum) && !keeps_nan ? 1 : std::tanh(sum);
  };
  const ExactNumbers h = Affine(states.data(), weights, bias);
  const auto sum = [&](size_t gate, size_t j) { return x[gate * n + j] + h[gate * n + j]; };
  const auto sigmoid = [&](size_t gate, size_t j) { return (1 + tanh(sum(gate, j) / 2)) / 2; };
  ExactNumbers reset;
  for (size_t j = 0; cell == RecurrentCell::kGruResetFirst && j < n; ++j)
    reset.push_back(sigmoid(1, j) * states[j]);
  if (!reset.empty()) reset = Affine(reset.data(), weights, bias);
  for (size_t j = 0; j < n; ++j) {
    if (cell == RecurrentCell::kLstm) {
      states[n + j] = sigmoid(2, j) * states[n + j] + sigmoid(0, j) * tanh(sum(3, j));
      states[j] = sigmoid(1, j) * std::tanh(states[n + j]);
    } else if (GateCountOf(cell) == 3) {
      const ExactNumber past = reset.empty() ? sigmoid(1, j) * h[2 * n + j] : reset[2 * n + j];
      states[j] = (1 - sigmoid(0, j)) * tanh(x[2 * n + j] + past) + sigmoid(0, j) * states[j];
    } else {
      states[j] =
          RealResult(cell == RecurrentCell::kTanh ? MapOp::kTanh : MapOp::kRelu, sum(0, j), 0);
    }
  }
  return states;
}

absl::StatusOr<ExactNumbers> Compute(const RecurrentSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  const int64_t steps = operands[0].shape()[1];
  const int64_t k = operands[0].shape()[2];
  const int64_t n = shape[2];
  const int64_t state_size = StateCountOf(spec.cell) * n;
  const ExactNumbers x = operands[0].values();
  const ExactNumbers initial = operands[1].values();
  const ExactNumbers lengths =
      spec.has_lengths ? operands[2].values() : ExactNumbers(shape[0], steps);
  const ExactNumbers input_weights = operands[operands.size() - 3].values();
  const ExactNumbers state_weights = operands[operands.size() - 2].values();
  ExactNumbers biases = operands.back().values();
  const bool keeps_nan = biases.empty();
  biases.resize(2 * GateCountOf(spec.cell) * n);
  const ExactNumbers input_bias(biases.begin(), biases.begin() + std::ssize(biases) / 2);
  const ExactNumbers state_bias(biases.begin() + std::ssize(biases) / 2, biases.end());
  ExactNumbers results(ElementCountOf(shape));
  for (int64_t row = 0; !results.empty() && row < shape[0]; ++row) {
    const auto length = static_cast<int64_t>(lengths[row]);
    if (length < 0 || length > steps) return absl::InvalidArgumentError("");
    ExactNumbers states(initial.begin() + row * state_size,
                        initial.begin() + (row + 1) * state_size);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at = row * steps + (spec.reverse ? length - 1 - step : step);
      states = NextStates(spec.cell, Affine(x.data() + at * k, input_weights, input_bias),
                          state_weights, state_bias, keeps_nan, states);
      std::copy_n(states.begin(), spec.every_step ? n : state_size,
                  results.begin() + (spec.every_step ? at * n : row * state_size));
    }
  }
  return results;
}

absl::StatusOr<ExactNumbers> Compute(const ScatterSpec& spec, const Arrays& operands,
                                     const Shape& shape) {
  constexpr std::array kCombiners = {MapOp::kAdd, MapOp::kMul, MapOp::kMin, MapOp::kMax};
  ExactNumbers results = operands[0].values();
  const ExactNumbers indices = operands[1].values();
  const ExactNumbers updates = operands[2].values();
  const int64_t n = shape[1];
  const int64_t m = operands[1].shape()[1];
  const int64_t inner = shape[2];
  for (int64_t i = 0; !results.empty() && i < std::ssize(indices); ++i) {
    const auto index = static_cast<int64_t>(indices[i]);
    if (index < -n || index >= n) return absl::OutOfRangeError("");
    ExactNumber& cell = results[(i / inner / m * n + (index + n) % n) * inner + i % inner];
    cell = spec.op == ScatterOp::kReplace
               ? updates[i]
               : Apply(kCombiners[static_cast<int>(spec.op) - 1], spec.type, cell, updates[i]);
  }
  return results;
}

}  // namespace

absl::StatusOr<ExactNumbers> ComputeReference(const KernelSpec& spec, const Arrays& operands,
                                              const Shape& output_shape) {
  return std::visit([&](const auto& one) { return Compute(one, operands, output_shape); }, spec);
}

}  // namespace larder
