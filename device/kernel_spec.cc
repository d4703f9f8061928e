#include "device/kernel_spec.h"

#include <cstddef>

namespace larder {
namespace {

constexpr auto kMapOpNames = std::to_array<std::string_view>({
    "Constant", "Position",  "Cast",        "Neg",       "Abs",    "Sign", "Relu", "Not",
    "Floor",    "Ceil",      "Round",       "Sqrt",      "Exp",    "Log",  "Sin",  "Cos",
    "Tanh",     "Erf",       "Sigmoid",     "Softplus",  "Add",    "Sub",  "Mul",  "Div",
    "Mod",      "Remainder", "Pow",         "Min",       "Max",    "And",  "Or",   "Xor",
    "Equal",    "Less",      "LessOrEqual", "WrapIndex", "Select",
});
static_assert(kMapOpNames.size() == static_cast<size_t>(MapOp::kSelect) + 1);

constexpr auto kReduceOpNames = std::to_array<std::string_view>({
    "Sum",
    "Mean",
    "Product",
    "Max",
    "Min",
    "FirstArgMax",
    "LastArgMax",
    "FirstArgMin",
    "LastArgMin",
});
static_assert(kReduceOpNames.size() == static_cast<size_t>(ReduceOp::kLastArgMin) + 1);

constexpr auto kSpecNames = std::to_array<std::string_view>(
    {"Map", "Dense", "MatMul", "Reduce", "Softmax", "Normalize", "Gather", "TopK", "CumSum",
     "Scatter", "Attention", "Recurrent", "RowProduct"});
static_assert(kSpecNames.size() == std::variant_size_v<KernelSpec>);

}  // namespace

int OperandCountOf(MapOp op) {
  if (op < MapOp::kCast) return 0;
  if (op < MapOp::kAdd) return 1;
  return op < MapOp::kSelect ? 2 : 3;
}

std::string_view NameOf(MapOp op) {
  const auto index = static_cast<size_t>(op);
  return index < kMapOpNames.size() ? kMapOpNames[index] : "Unknown";
}

std::string_view NameOf(ReduceOp op) {
  const auto index = static_cast<size_t>(op);
  return index < kReduceOpNames.size() ? kReduceOpNames[index] : "Unknown";
}

int ConstantCountOf(const KernelSpec& spec) {
  if (const auto* dense = std::get_if<DenseSpec>(&spec)) return dense->has_bias ? 2 : 1;
  return std::holds_alternative<RecurrentSpec>(spec) ? 3 : 0;
}

std::string_view NameOf(const KernelSpec& spec) { return kSpecNames[spec.index()]; }

}  // namespace larder
