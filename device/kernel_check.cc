#include "device/kernel_check.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace larder {
namespace {

using Views = absl::Span<const TensorView>;

bool IsKnown(DType type) { return DTypeFromNumber(static_cast<int64_t>(type)).has_value(); }
bool IsCopyable(DType type) { return IsKnown(type) && type != DType::kString; }
bool IsInteger(DType type) { return type == DType::kInt32 || type == DType::kInt64; }
bool IsReal(DType type) { return type == DType::kFloat32 || type == DType::kFloat64; }
bool IsNumber(DType type) { return IsInteger(type) || IsReal(type); }

std::string_view Describe(DType type) { return IsKnown(type) ? NameOf(type) : "an unknown type"; }

absl::Status RequireType(bool accepted, std::string_view operation, DType type) {
  if (accepted) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(operation, " does not take ", Describe(type)));
}

bool IsComparison(MapOp op) { return op >= MapOp::kEqual && op <= MapOp::kLessOrEqual; }

bool CanGive(MapOp op, DType type) {
  if (op >= MapOp::kFloor && op <= MapOp::kSoftplus) return IsReal(type);
  if (IsComparison(op)) return type == DType::kBool;
  switch (op) {
    case MapOp::kConstant:
    case MapOp::kCast:
    case MapOp::kSelect:
      return IsCopyable(type);
    case MapOp::kPosition:
    case MapOp::kWrapIndex:
      return type == DType::kInt64;
    case MapOp::kNot:
    case MapOp::kAnd:
    case MapOp::kOr:
    case MapOp::kXor:
      return IsInteger(type) || type == DType::kBool;
    case MapOp::kMod:
      return IsInteger(type);
    case MapOp::kMin:
    case MapOp::kMax:
      return IsComputeType(type);
    default:
      return IsNumber(type);
  }
}

// Whether operand `i` of `step` may have `type`, given that operand 0 has `first_type`.
bool CanTake(const MapStep& step, int i, DType type, DType first_type) {
  if (step.op == MapOp::kCast) return true;
  if (step.op == MapOp::kSelect && i == 0) return type == DType::kBool;
  if (IsComparison(step.op)) return IsComputeType(type) && type == first_type;
  return type == step.type;
}

absl::Status CheckStep(const MapStep& step, absl::Span<const DType> registers) {
  if (step.op > MapOp::kSelect) return absl::InvalidArgumentError("unknown operation");
  const auto refuse = [&](const auto&... cause) {
    return absl::InvalidArgumentError(absl::StrCat(NameOf(step.op), " ", cause...));
  };
  if (!CanGive(step.op, step.type)) return refuse("does not give ", Describe(step.type));
  if (step.op == MapOp::kPosition && (step.integer < 0 || step.integer >= kMaxRank)) {
    return refuse("has no axis ", step.integer);
  }
  for (int i = 0; i < OperandCountOf(step.op); ++i) {
    const int operand = step.operands[i];
    if (operand < 0 || operand >= std::ssize(registers)) {
      return refuse("reads register ", operand, " before it is set");
    }
    if (!CanTake(step, i, registers[operand], registers[step.operands[0]])) {
      return refuse("to ", NameOf(step.type), " does not take ", NameOf(registers[operand]),
                    " as operand ", i);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSpec(const MapSpec& spec) {
  const size_t total = spec.input_types.size() + spec.steps.size();
  if (total == 0 || total > kMaxMapRegisters) {
    return absl::InvalidArgumentError(
        absl::StrCat("Map has ", total, " inputs and steps, not 1 to ", kMaxMapRegisters));
  }
  std::array<DType, kMaxMapRegisters> registers = {};
  size_t count = 0;
  for (const DType type : spec.input_types) {
    LARDER_RETURN_IF_ERROR(RequireType(IsCopyable(type), "Map", type));
    registers[count++] = type;
  }
  for (const MapStep& step : spec.steps) {
    if (absl::Status status = CheckStep(step, {registers.data(), count}); !status.ok()) {
      return Annotate(status, absl::StrCat("Map step ", count - spec.input_types.size()));
    }
    registers[count++] = step.type;
  }
  return absl::OkStatus();
}

absl::Status CheckSpec(const DenseSpec& spec) {
  const MapSpec& tail = spec.tail;
  if (tail == MapSpec()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(CheckSpec(tail));
  const DType result = tail.steps.empty() ? tail.input_types.back() : tail.steps.back().type;
  if (!spec.has_tail() || tail.input_types[0] != DType::kFloat32 || result != DType::kFloat32 ||
      std::ranges::count(tail.steps, MapOp::kPosition, &MapStep::op) > 0) {
    return absl::InvalidArgumentError(
        "Dense needs a tail that takes and gives float32, and has no Position step");
  }
  return absl::OkStatus();
}

absl::Status CheckSpec(const SoftmaxSpec&) { return absl::OkStatus(); }
absl::Status CheckSpec(const NormalizeSpec&) { return absl::OkStatus(); }

absl::Status CheckSpec(const MatMulSpec& spec) {
  return RequireType(IsNumber(spec.type), "MatMul", spec.type);
}

absl::Status CheckSpec(const ReduceSpec& spec) {
  if (spec.op > ReduceOp::kLastArgMin) {
    return absl::InvalidArgumentError("Reduce has an unknown operation");
  }
  return RequireType(IsComputeType(spec.type), "Reduce", spec.type);
}

bool ContinuesScores(const MapStep& step, int scores) {
  if (step.op == MapOp::kSub || step.op == MapOp::kDiv) return step.operands[0] == scores;
  return step.op == MapOp::kAdd || step.op == MapOp::kMul || step.op == MapOp::kSelect;
}

absl::Status CheckSpec(const AttentionSpec& spec) {
  const MapSpec& map = spec.scores;
  LARDER_RETURN_IF_ERROR(CheckSpec(map));
  bool is_chain = !map.input_types.empty() && map.input_types[0] == DType::kFloat32;
  std::array<bool, kMaxMapRegisters> in_chain = {true};
  int scores = 0;
  int last = static_cast<int>(map.input_types.size()) - 1;
  for (const MapStep& step : map.steps) {
    const auto operands = absl::MakeConstSpan(step.operands).first(OperandCountOf(step.op));
    const auto links = std::ranges::count_if(operands, [&](int r) { return in_chain[r]; });
    is_chain &= step.op != MapOp::kPosition;
    in_chain[++last] = links > 0;
    if (links == 0) continue;
    is_chain &=
        links == 1 && std::ranges::count(operands, scores) == 1 && ContinuesScores(step, scores);
    scores = last;
  }
  if (is_chain && scores == last) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "Attention has scores that do more than scale and mask the products");
}

absl::Status CheckSpec(const GatherSpec& spec) {
  if (spec.axis < 0 || spec.axis >= kMaxRank) {
    return absl::InvalidArgumentError(absl::StrCat("Gather has no axis ", spec.axis));
  }
  return RequireType(IsCopyable(spec.type), "Gather", spec.type);
}

absl::Status CheckSpec(const TopKSpec& spec) {
  return RequireType(IsNumber(spec.type), "TopK", spec.type);
}

absl::Status CheckSpec(const RowProductSpec& spec) {
  const auto adjusts = [](MapOp op) { return op >= MapOp::kAdd && op <= MapOp::kDiv; };
  if (spec.keep <= RowProductSpec::Keep::kSmallest &&
      std::ranges::all_of(spec.adjustments, adjusts))
    return absl::OkStatus();
  return absl::InvalidArgumentError("RowProduct has an unknown selection or adjustment");
}

absl::Status CheckSpec(const CumSumSpec& spec) {
  return RequireType(IsNumber(spec.type), "CumSum", spec.type);
}

absl::Status CheckSpec(const RecurrentSpec& spec) {
  if (spec.cell <= RecurrentCell::kLstm) return absl::OkStatus();
  return absl::InvalidArgumentError("Recurrent has an unknown cell");
}

absl::Status CheckSpec(const ScatterSpec& spec) {
  if (spec.op > ScatterOp::kMax) {
    return absl::InvalidArgumentError("Scatter has an unknown operation");
  }
  const bool takes = spec.op == ScatterOp::kReplace ? IsCopyable(spec.type) : IsNumber(spec.type);
  return RequireType(takes, "Scatter", spec.type);
}

bool HasValidRank(const TensorView& view) { return view.rank >= 0 && view.rank <= kMaxRank; }

bool IsWellFormed(const TensorView& view) {
  return HasValidRank(view) && std::ranges::all_of(view.shape(), [](int64_t n) { return n >= 0; });
}

bool Is(const TensorView& view, DType type, absl::Span<const int64_t> shape) {
  return view.type == type && view.shape() == shape;
}

bool HasContiguousRows(const TensorView& matrix) {
  return matrix.strides[1] == 1 || matrix.sizes[1] <= 1 || matrix.sizes[0] == 0;
}

bool RepeatsElements(const TensorView& view) {
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.strides[axis] == 0 && view.sizes[axis] > 1) return view.element_count() > 0;
  }
  return false;
}

// Each overload returns the rule that the operands break, or an empty string.

std::string_view BrokenRule(const MapSpec& spec, Views inputs, const TensorView& output) {
  if (inputs.size() != spec.input_types.size()) return "an input for each input type";
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!Is(inputs[i], spec.input_types[i], output.shape())) {
      return "inputs of the declared types and the output's shape";
    }
  }
  for (const MapStep& step : spec.steps) {
    if (step.op == MapOp::kPosition && step.integer >= output.rank) return "each position's axis";
  }
  const DType type = spec.steps.empty() ? spec.input_types.back() : spec.steps.back().type;
  return output.type == type ? "" : "an output of the last register's type";
}

// Whether the view's last axis has `n` columns, and its other axes count `m` rows.
bool HasRowsAndColumns(const TensorView& view, int64_t m, int64_t n) {
  if (view.rank < 2 || view.sizes[view.rank - 1] != n) return false;
  int64_t rows = 1;
  for (const int64_t size : view.shape().first(view.rank - 1)) {
    if (__builtin_mul_overflow(rows, size, &rows)) return false;
  }
  return rows == m;
}

std::string_view BrokenDenseRule(const DenseSpec& spec, Views constants, Views inputs,
                                 const TensorView& output) {
  constexpr DType kType = DType::kFloat32;
  if (constants.size() != (spec.has_bias ? 2 : 1)) {
    return spec.has_bias ? "constant weights and bias" : "constant weights and no bias";
  }
  const int64_t m = output.sizes[0];
  const int64_t k = constants[0].sizes[0];
  const int64_t n = constants[0].sizes[1];
  if (inputs.empty() || !Is(inputs[0], kType, {m, k}) || !Is(constants[0], kType, {k, n}) ||
      !Is(output, kType, {m, n}) || (spec.has_bias && !Is(constants[1], kType, {n}))) {
    return "float32 weights[k, n], bias[n], x[m, k] -> [m, n]";
  }
  if (std::ssize(inputs) != spec.input_count())
    return "x and an input for each operand of its tail";
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (!Is(inputs[i], spec.tail.input_types[i], inputs[1].shape()) ||
        !HasRowsAndColumns(inputs[i], m, n)) {
      return "operands of the declared types and of one shape [..., n], with m rows";
    }
  }
  return HasContiguousRows(inputs[0]) && HasContiguousRows(output) ? "" : "contiguous rows";
}

std::string_view BrokenRule(const MatMulSpec& spec, Views inputs, const TensorView& output) {
  constexpr std::string_view kRule = "a[..., m, k], b[..., k, n] -> [..., m, n] of its type";
  if (inputs.size() != 2 || output.rank < 2 || output.type != spec.type) return kRule;
  TensorView a = output;
  TensorView b = output;
  a.sizes[a.rank - 1] = b.sizes[b.rank - 2] = inputs[0].sizes[a.rank - 1];
  return Is(inputs[0], spec.type, a.shape()) && Is(inputs[1], spec.type, b.shape()) ? "" : kRule;
}

std::string_view BrokenRule(const ReduceSpec& spec, Views inputs, const TensorView& output) {
  const DType result = spec.op >= ReduceOp::kFirstArgMax ? DType::kInt64 : spec.type;
  const bool suits = inputs.size() == 1 && inputs[0].rank == 3 && inputs[0].type == spec.type &&
                     Is(output, result, {inputs[0].sizes[0], inputs[0].sizes[2]});
  return suits ? "" : "x[outer, n, inner] -> [outer, inner] of its types";
}

bool IsFloatToFloat(Views inputs, const TensorView& output, int rank) {
  return inputs.size() == 1 && output.rank == rank && output.type == DType::kFloat32 &&
         Is(inputs[0], DType::kFloat32, output.shape());
}

std::string_view BrokenRule(const SoftmaxSpec&, Views inputs, const TensorView& output) {
  return IsFloatToFloat(inputs, output, 3) ? "" : "float32 x[outer, n, inner] -> the same shape";
}

std::string_view BrokenRule(const NormalizeSpec& spec, Views inputs, const TensorView& output) {
  const auto is_line = [&](const TensorView& view) {
    return Is(view, DType::kFloat32, {output.sizes[1]});
  };
  const bool suits = std::ssize(inputs) == 1 + spec.has_scale + spec.has_shift &&
                     IsFloatToFloat(inputs.first(1), output, 2) &&
                     std::ranges::all_of(inputs.subspan(1), is_line);
  return suits ? "" : "float32 x[rows, n], scale[n]?, shift[n]? -> the shape of x";
}

std::string_view BrokenRule(const AttentionSpec& spec, Views inputs, const TensorView& output) {
  constexpr DType kType = DType::kFloat32;
  constexpr std::string_view kRule =
      "float32 queries[..., m, d], keys[..., n, d], values[..., n, e], and others[..., m, n] of "
      "the declared types -> [..., m, e]";
  const std::vector<DType>& types = spec.scores.input_types;
  if (inputs.size() != 2 + types.size() || output.rank < 2 || output.type != kType) return kRule;
  const int rows = output.rank - 2;
  const auto is_stack = [&](const TensorView& view, DType type, int64_t height, int64_t width) {
    TensorView wanted = output;
    wanted.sizes[rows] = height;
    wanted.sizes[rows + 1] = width;
    return Is(view, type, wanted.shape());
  };
  const int64_t m = output.sizes[rows];
  const int64_t n = inputs[1].sizes[rows];
  const int64_t d = inputs[1].sizes[rows + 1];
  bool suits = is_stack(inputs[0], kType, m, d) && is_stack(inputs[1], kType, n, d) &&
               is_stack(inputs[2], kType, n, output.sizes[rows + 1]);
  for (size_t i = 1; i < types.size(); ++i) suits &= is_stack(inputs[2 + i], types[i], m, n);
  return suits ? "" : kRule;
}

std::string_view BrokenRule(const GatherSpec& spec, Views inputs, const TensorView& output) {
  if (inputs.size() != 2 || spec.axis >= output.rank) return "data and indices that have its axis";
  if (!Is(inputs[1], DType::kInt64, output.shape())) return "int64 indices of the output's shape";
  TensorView data = output;
  data.sizes[spec.axis] = inputs[0].sizes[spec.axis];
  const bool suits = output.type == spec.type && Is(inputs[0], spec.type, data.shape());
  return suits ? "" : "data and output of its type that differ only along its axis";
}

std::string_view BrokenRule(const TopKSpec& spec, Views inputs, const TensorView& output) {
  const bool suits =
      inputs.size() == 1 && output.rank == 3 && output.type == DType::kInt64 &&
      Is(inputs[0], spec.type, {output.sizes[0], inputs[0].sizes[1], output.sizes[2]}) &&
      output.sizes[1] <= inputs[0].sizes[1];
  return suits ? "" : "x[outer, n, inner] of its type -> int64[outer, k, inner] with k <= n";
}

std::string_view BrokenRule(const RowProductSpec& spec, Views inputs, const TensorView& output) {
  constexpr DType kType = DType::kFloat32;
  if (inputs.size() != 2 + spec.adjustments.size())
    return "x, a matrix and an operand for each adjustment";
  const int64_t m = inputs[0].sizes[0];
  const int64_t d = inputs[0].sizes[1];
  const int64_t n = inputs[1].sizes[0];
  const auto has_scores = [&](const TensorView& view) { return Is(view, kType, {m, n}); };
  if (!Is(inputs[0], kType, {m, d}) || !Is(inputs[1], kType, {n, d}) ||
      !std::ranges::all_of(inputs.subspan(2), has_scores)) {
    return "float32 x[m, d], matrix[n, d] and operands[m, n]";
  }
  if (!HasContiguousRows(inputs[0]) || !HasContiguousRows(inputs[1])) return "contiguous rows";
  if (spec.keep == RowProductSpec::Keep::kAll)
    return has_scores(output) && HasContiguousRows(output) ? "" : "contiguous rows [m, n] to fill";
  const int64_t k = output.sizes[2];
  const bool suits = Is(output, kType, {m, 3, k}) && k <= n && n < int64_t{1} << 32;
  return suits ? "" : "a float32 output[m, 3, k] with k <= n < 2^32";
}

std::string_view BrokenRule(const CumSumSpec& spec, Views inputs, const TensorView& output) {
  const bool suits = inputs.size() == 1 && output.rank == 3 && output.type == spec.type &&
                     Is(inputs[0], spec.type, output.shape());
  return suits ? "" : "x[outer, n, inner] of its type -> the same shape";
}

bool AreRecurrentConstants(const RecurrentSpec& spec, Views constants) {
  constexpr DType kType = DType::kFloat32;
  if (constants.size() != 3 || !std::ranges::all_of(constants, IsWellFormed)) return false;
  const int64_t columns = constants[0].sizes[1];
  const int gates = GateCountOf(spec.cell);
  return columns % gates == 0 && Is(constants[0], kType, {constants[0].sizes[0], columns}) &&
         Is(constants[1], kType, {columns / gates, columns}) &&
         (Is(constants[2], kType, {2, columns}) || Is(constants[2], kType, {0, columns}));
}

constexpr std::string_view kRecurrentConstantsRule =
    "constant float32 weights[k, gates * n], weights[n, gates * n] and biases[2 or 0, gates * n]";

std::string_view BrokenRecurrentRule(const RecurrentSpec& spec, Views constants, Views inputs,
                                     const TensorView& output) {
  constexpr DType kType = DType::kFloat32;
  if (!AreRecurrentConstants(spec, constants)) return kRecurrentConstantsRule;
  if (inputs.size() != (spec.has_lengths ? 3 : 2)) return "x, initial states and any lengths";
  const int64_t rows = output.sizes[0];
  const int64_t steps = inputs[0].sizes[1];
  const int64_t states = StateCountOf(spec.cell);
  const int64_t n = constants[1].sizes[0];
  const bool suits = Is(inputs[0], kType, {rows, steps, constants[0].sizes[0]}) &&
                     Is(inputs[1], kType, {rows, states, n}) &&
                     (!spec.has_lengths || Is(inputs[2], DType::kInt64, {rows})) &&
                     Is(output, kType, {rows, spec.every_step ? steps : states, n});
  return suits ? ""
               : "float32 x[rows, steps, k], initial[rows, states, n] and int64 lengths[rows] -> "
                 "[rows, steps or states, n]";
}

std::string_view BrokenRule(const ScatterSpec& spec, Views inputs, const TensorView& output) {
  if (inputs.size() != 3 || output.rank != 3 || output.type != spec.type ||
      !Is(inputs[0], spec.type, output.shape())) {
    return "data[outer, n, inner] of its type, indices and updates -> the data's shape";
  }
  const std::array<int64_t, 3> shape = {output.sizes[0], inputs[1].sizes[1], output.sizes[2]};
  const bool suits = Is(inputs[1], DType::kInt64, shape) && Is(inputs[2], spec.type, shape);
  return suits ? "" : "int64 indices and updates of its type, both [outer, m, inner]";
}

template <typename Spec>
std::string_view FindBrokenRule(const Spec& spec, Views constants, Views inputs,
                                const TensorView& output) {
  if (!std::ranges::all_of(constants, IsWellFormed) || !std::ranges::all_of(inputs, IsWellFormed) ||
      !IsWellFormed(output)) {
    return "valid ranks and sizes";
  }
  if (RepeatsElements(output)) return "an output that does not overlap itself";
  if constexpr (std::is_same_v<Spec, DenseSpec>) {
    return BrokenDenseRule(spec, constants, inputs, output);
  } else if constexpr (std::is_same_v<Spec, RecurrentSpec>) {
    return BrokenRecurrentRule(spec, constants, inputs, output);
  } else {
    return constants.empty() ? BrokenRule(spec, inputs, output) : "no constants";
  }
}

std::string Describe(Views views) {
  return absl::StrJoin(views, ", ", [](std::string* text, const TensorView& view) {
    absl::StrAppend(text, Describe(view.type),
                    HasValidRank(view) ? ShapeToString(view.shape()) : "[?]");
  });
}

}  // namespace

absl::Status CheckKernelSpec(const KernelSpec& spec) {
  return std::visit([](const auto& one) { return CheckSpec(one); }, spec);
}

absl::Status CheckKernelConstants(const KernelSpec& spec, Views constants) {
  if (const auto* recurrent = std::get_if<RecurrentSpec>(&spec)) {
    if (AreRecurrentConstants(*recurrent, constants)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("Recurrent needs ", kRecurrentConstantsRule,
                                                   ", but got ", Describe(constants)));
  }
  if (!std::holds_alternative<DenseSpec>(spec)) {
    if (constants.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(NameOf(spec), " takes no constants"));
  }
  // Constants suit the spec exactly if they suit a launch with no rows and no tail.
  const DenseSpec plain = {.has_bias = std::get<DenseSpec>(spec).has_bias};
  const TensorView weights = constants.empty() ? TensorView{} : constants[0];
  return CheckKernelOperands(plain, constants, {{.rank = 2, .sizes = {0, weights.sizes[0]}}},
                             {.rank = 2, .sizes = {0, weights.sizes[1]}});
}

absl::Status CheckKernelOperands(const KernelSpec& spec, Views constants, Views inputs,
                                 const TensorView& output) {
  const std::string_view rule = std::visit(
      [&](const auto& one) { return FindBrokenRule(one, constants, inputs, output); }, spec);
  if (rule.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(NameOf(spec), " needs ", rule, ", but got ",
                                                 Describe(constants), constants.empty() ? "" : ", ",
                                                 Describe(inputs), " -> ", Describe({&output, 1})));
}

}  // namespace larder
