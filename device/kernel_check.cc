#include "device/kernel_check.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <variant>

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

absl::Status CheckSpec(const DenseSpec&) { return absl::OkStatus(); }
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

// TODO(attention)
absl::Status CheckSpec(const AttentionSpec&) { return absl::OkStatus(); }

absl::Status CheckSpec(const GatherSpec& spec) {
  if (spec.axis < 0 || spec.axis >= kMaxRank) {
    return absl::InvalidArgumentError(absl::StrCat("Gather has no axis ", spec.axis));
  }
  return RequireType(IsCopyable(spec.type), "Gather", spec.type);
}

absl::Status CheckSpec(const TopKSpec& spec) {
  return RequireType(IsNumber(spec.type), "TopK", spec.type);
}

// TODO(retrieval)
absl::Status CheckSpec(const RowProductSpec&) { return absl::OkStatus(); }

absl::Status CheckSpec(const CumSumSpec& spec) {
  return RequireType(IsNumber(spec.type), "CumSum", spec.type);
}

// TODO(operators)
absl::Status CheckSpec(const RecurrentSpec&) { return absl::OkStatus(); }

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

std::string_view BrokenDenseRule(const DenseSpec& spec, Views constants, Views inputs,
                                 const TensorView& output) {
  constexpr DType kType = DType::kFloat32;
  if (constants.size() != (spec.has_bias ? 2 : 1)) {
    return spec.has_bias ? "constant weights and bias" : "constant weights and no bias";
  }
  const int64_t m = output.sizes[0];
  const int64_t k = constants[0].sizes[0];
  const int64_t n = constants[0].sizes[1];
  if (inputs.size() != 1 || !Is(inputs[0], kType, {m, k}) || !Is(constants[0], kType, {k, n}) ||
      !Is(output, kType, {m, n}) || (spec.has_bias && !Is(constants[1], kType, {n}))) {
    return "float32 weights[k, n], bias[n], x[m, k] -> [m, n]";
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

std::string_view BrokenRule(const NormalizeSpec&, Views inputs, const TensorView& output) {
  return IsFloatToFloat(inputs, output, 2) ? "" : "float32 x[rows, n] -> the same shape";
}

// TODO(attention)
std::string_view BrokenRule(const AttentionSpec&, Views, const TensorView&) { return "a kernel"; }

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

// TODO(retrieval)
std::string_view BrokenRule(const RowProductSpec&, Views, const TensorView&) { return "a kernel"; }

std::string_view BrokenRule(const CumSumSpec& spec, Views inputs, const TensorView& output) {
  const bool suits = inputs.size() == 1 && output.rank == 3 && output.type == spec.type &&
                     Is(inputs[0], spec.type, output.shape());
  return suits ? "" : "x[outer, n, inner] of its type -> the same shape";
}

// TODO(operators)
std::string_view BrokenRule(const RecurrentSpec&, Views, const TensorView&) { return "a kernel"; }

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
  if (!std::holds_alternative<DenseSpec>(spec)) {
    if (constants.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(NameOf(spec), " takes no constants"));
  }
  // Constants suit the spec exactly if they suit a launch with no rows.
  const TensorView weights = constants.empty() ? TensorView{} : constants[0];
  return CheckKernelOperands(spec, constants, {{.rank = 2, .sizes = {0, weights.sizes[0]}}},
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
