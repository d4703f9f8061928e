#include "device/cuda/kernel_source.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace larder::cuda {
namespace {

constexpr KernelHeader kHeaders[] = {
#include "device/cuda/kernel_headers.inc"
};

// __grid_constant__ lets a kernel refer to its arguments without a copy for each thread.
constexpr std::string_view kEntry = R"(#include "device/cuda/kernels/$0.cuh"
namespace larder::cuda {
extern "C" __global__ void __launch_bounds__(kBlockSize) $1(const __grid_constant__ $2 arguments) {
$3
}
}
)";

constexpr std::string_view kMapLoop =
    R"(for (Int step = ThreadInGrid(); step < arguments.walk.steps; step += ThreadsInGrid()) {
  const WalkCursor<$0> at(arguments.walk, arguments.operands, step);
$1  Quad<$2> results = {};
#pragma unroll
  for (int i = 0; i < kQuadSize; ++i) {
    if (i >= at.count()) continue;
$3    results[i] = r$4;
  }
  at.StoreOutput(results);
})";

KernelSource Entry(std::string_view header, std::string_view name, std::string_view arguments,
                   std::string_view body) {
  const std::string symbol = absl::StrCat("larder_", absl::AsciiStrToLower(name));
  return {symbol, absl::Substitute(kEntry, header, symbol, arguments, body)};
}

KernelSource LineEntry(std::string_view name, std::string_view function) {
  return Entry("lines", name, "LineArguments", absl::StrCat(function, "(arguments);"));
}

// The name of `type` as kernels/casts.cuh spells it.
std::string TypeName(DType type) {
  std::string name(NameOf(type));
  name[0] = absl::ascii_toupper(name[0]);
  return name;
}

// The unsigned type of the same size as `type`. Kernels that only move elements use it, so that
// types of one size share a compiled kernel.
std::string BitsName(DType type) { return absl::StrCat("Uint", 8 * SizeOf(type)); }

bool DividesIntegers(const MapStep& step) {
  return step.op >= MapOp::kDiv && step.op <= MapOp::kRemainder && !IsFloatingPoint(step.type);
}

std::string CastTo(DType type, std::string_view value) {
  if (type == DType::kBool) return absl::StrCat("IsTrue(", value, ")");
  return absl::StrCat("Cast<", TypeName(type), ">(", value, ")");
}

std::string ConstantOf(const MapStep& step) {
  const bool is_real = IsFloatingPoint(step.type);
  const uint64_t bits = is_real ? std::bit_cast<uint64_t>(step.real) : step.integer;
  const std::string integer = absl::StrCat("static_cast<Int>(0x", absl::Hex(bits), "ULL)");
  return CastTo(step.type, is_real ? absl::StrCat("__longlong_as_double(", integer, ")") : integer);
}

std::string ExpressionOf(const MapStep& step, const MapPlan& plan) {
  if (step.op == MapOp::kConstant) return ConstantOf(step);
  if (step.op == MapOp::kPosition) {
    const auto counter =
        std::ranges::find(plan.position_axes, step.integer) - plan.position_axes.begin();
    return absl::StrCat("at.Offset(", 1 + plan.inputs.size() + counter, ", i)");
  }
  const std::string operands = absl::StrCat(
      "r", absl::StrJoin(absl::MakeSpan(step.operands).first(OperandCountOf(step.op)), ", r"));
  if (step.op == MapOp::kCast) return CastTo(step.type, operands);
  return absl::StrCat(NameOf(step.op), "(", operands, ")");
}

// The statement that ends the thread if the step's operands are bad, or nothing.
std::string GuardOf(const MapStep& step) {
  constexpr std::string_view kFail = "return Fail(arguments.failure, step, Failure::Cause::";
  if (DividesIntegers(step)) {
    return absl::Substitute("    if (r$0 == 0) $1kDivisionByZero);\n", step.operands[1], kFail);
  }
  if (step.op != MapOp::kWrapIndex) return "";
  return absl::Substitute("    if (!IsInAxis(r$0, r$1)) $2kBadIndex, r$0, r$1);\n",
                          step.operands[0], step.operands[1], kFail);
}

std::string RankFunction(DType type, bool smallest, bool later) {
  return absl::Substitute("RankLines<$0, $1, $2>", TypeName(type), smallest, later);
}

std::string ReduceFunction(const ReduceSpec& spec) {
  const std::string type = TypeName(spec.type);
  const ReduceOp op = spec.op;
  if (op >= ReduceOp::kFirstArgMax) {
    return RankFunction(spec.type, op >= ReduceOp::kFirstArgMin,
                        op == ReduceOp::kLastArgMax || op == ReduceOp::kLastArgMin);
  }
  if (op == ReduceOp::kMax || (op == ReduceOp::kSum && spec.type == DType::kBool)) {
    return absl::StrCat("MaxOfLines<", type, ">");
  }
  if (op == ReduceOp::kMin) return absl::StrCat("MinOfLines<", type, ">");
  if (op == ReduceOp::kProduct) return absl::StrCat("MultiplyLines<", type, ">");
  return absl::Substitute("SumLines<$0, $1>", type, op == ReduceOp::kMean);
}

}  // namespace

absl::Span<const KernelHeader> KernelHeaders() { return kHeaders; }

MapPlan PlanMap(const MapSpec& spec) {
  const auto input_count = static_cast<int>(spec.input_types.size());
  if (spec.steps.empty()) return {.inputs = {input_count - 1}};
  const auto add_once = [](std::vector<int>& list, int entry) {
    if (std::ranges::find(list, entry) == list.end()) list.push_back(entry);
  };
  MapPlan plan;
  for (const MapStep& step : spec.steps) {
    for (int i = 0; i < OperandCountOf(step.op); ++i) {
      if (step.operands[i] < input_count) add_once(plan.inputs, step.operands[i]);
    }
    if (step.op == MapOp::kPosition) add_once(plan.position_axes, static_cast<int>(step.integer));
    plan.can_fail |= DividesIntegers(step) || step.op == MapOp::kWrapIndex;
  }
  return plan;
}

KernelSource SourceOf(const MapSpec& spec) {
  const MapPlan plan = PlanMap(spec);
  std::string loads;
  std::string statements;
  std::string type;  // The type of the last register so far.
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    const int input = plan.inputs[i];
    type = (spec.steps.empty() ? BitsName : TypeName)(spec.input_types[input]);
    absl::SubstituteAndAppend(&loads, "  const Quad<$0> input$1 = at.Load<$0>($2);\n", type, input,
                              i + 1);
    absl::SubstituteAndAppend(&statements, "    const $0 r$1 = input$1[i];\n", type, input);
  }
  size_t last = spec.input_types.size() - 1;
  for (const MapStep& step : spec.steps) {
    type = TypeName(step.type);
    absl::SubstituteAndAppend(&statements, "$0    [[maybe_unused]] const $1 r$2 = $3;\n",
                              GuardOf(step), type, ++last, ExpressionOf(step, plan));
  }
  const size_t operands = 1 + plan.inputs.size() + plan.position_axes.size();
  return Entry("walk", "map", absl::StrCat("MapArguments<", operands, ">"),
               absl::Substitute(kMapLoop, operands, loads, type, statements, last));
}

KernelSource SourceOf(const MatMulSpec& spec) {
  return Entry("matmul", "matmul", "MatMulArguments",
               absl::StrCat("MultiplyMatrices<", TypeName(spec.type), ">(arguments);"));
}

KernelSource SourceOf(const ReduceSpec& spec) { return LineEntry("reduce", ReduceFunction(spec)); }

KernelSource SourceOf(const SoftmaxSpec& spec) {
  return LineEntry("softmax", absl::Substitute("SoftmaxOfLines<$0>", spec.log));
}

KernelSource SourceOf(const NormalizeSpec&) { return LineEntry("normalize", "NormalizeLines"); }

KernelSource SourceOf(const GatherSpec& spec) {
  return Entry("walk", "gather", "GatherArguments",
               absl::StrCat("GatherElements<", BitsName(spec.type), ">(arguments);"));
}

KernelSource SourceOf(const TopKSpec& spec) {
  return LineEntry("top_k", RankFunction(spec.type, spec.smallest, /*later=*/false));
}

KernelSource SourceOf(const CumSumSpec& spec) {
  return LineEntry("cumsum", absl::StrCat("AccumulateLines<", TypeName(spec.type), ">"));
}

KernelSource SourceOf(const ScatterSpec& spec) {
  constexpr std::array kCombinations = {"b", "Add(a, b)", "Mul(a, b)", "Min(a, b)", "Max(a, b)"};
  return Entry("lines", "scatter", "ScatterArguments",
               absl::Substitute("ScatterIntoLines<$0>(arguments, []($0 a, $0 b) { return $1; });",
                                (spec.op == ScatterOp::kReplace ? BitsName : TypeName)(spec.type),
                                kCombinations[static_cast<int>(spec.op)]));
}

KernelSource PoolSource() {
  return Entry("rows", "pool", "TableArguments<TablePooling>",
               "PoolBags(arguments.tables[blockIdx.y]);");
}

KernelSource UpdateSource() {
  return Entry("rows", "update", "TableArguments<TableUpdate>",
               "UpdateRows(arguments.tables[blockIdx.y]);");
}

KernelSource SwapSource() { return Entry("rows", "swap", "SwapArguments", "SwapRows(arguments);"); }

}  // namespace larder::cuda
