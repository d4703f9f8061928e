#include "flow/graph/evaluator.h"

#include <algorithm>
#include <cstring>

#include "device/float_conversion.h"
#include "flow/graph/fold.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

bool IsSmallAndIntegral(const Node& node) {
  const bool integral =
      node.type == DType::kInt64 || node.type == DType::kInt32 || node.type == DType::kBool;
  const std::optional<int64_t> count = Product(node.shape).constant();
  return integral && ConstantsOf(node.shape).has_value() && count >= 0 &&
         count <= Evaluator::kMaxElements;
}

template <typename T>
T Load(const std::string& bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

Dims DecodeIntegers(DType type, const std::string& bytes) {
  Dims values;
  for (size_t i = 0; i < bytes.size() / SizeOf(type); ++i) {
    values.emplace_back(type == DType::kInt64   ? Load<int64_t>(bytes, i)
                        : type == DType::kInt32 ? Load<int32_t>(bytes, i)
                                                : bytes[i] != 0);
  }
  return values;
}

}  // namespace

bool Evaluator::IsKnowable(Value x) {
  const Graph& graph = x.builder().graph();
  while (std::ssize(knowable_) <= x.id()) {
    const Node& node = graph.nodes[knowable_.size()];
    knowable_.push_back(
        !node.Is<InputOp>() && IsSmallAndIntegral(node) &&
        std::ranges::all_of(node.inputs, [&](NodeId input) { return knowable_[input]; }));
  }
  return knowable_[x.id()];
}

std::optional<Dims> Evaluator::Integers(Value x) {
  // Once the builder has failed, the graph's sizes may be inconsistent.
  if (!x.builder().status().ok() || !IsKnowable(x)) return std::nullopt;
  // Uses an explicit stack, since a chain of nodes may be too long for recursion.
  std::vector<NodeId> pending = {x.id()};
  while (!pending.empty()) {
    const Value next(x.builder(), pending.back());
    const size_t waiting = pending.size();
    for (const NodeId input : next.node().inputs) {
      if (!known_.contains(input)) pending.push_back(input);
    }
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (!known_.contains(next.id())) known_[next.id()] = Evaluate(next);
  }
  return known_[x.id()];
}

std::optional<Dims> Evaluator::Evaluate(Value x) {
  if (x.node().Is<WeightOp>()) {
    const std::optional<std::string> bytes = Read(x);
    return bytes.has_value() ? std::optional(DecodeIntegers(x.type(), *bytes)) : std::nullopt;
  }
  std::vector<FoldedInput> inputs;
  for (const NodeId input : x.node().inputs) {
    const std::optional<Dims>& elements = known_[input];
    if (!elements.has_value()) return std::nullopt;
    inputs.push_back({.shape = &Value(x.builder(), input).shape(), .elements = &*elements});
  }
  return Fold(x.node(), inputs);
}

std::optional<double> Evaluator::Number(Value x) {
  while (x.node().IsView()) x = x.input(0);
  if (x.element_count() != 1) return std::nullopt;
  if (x.node().Is<WeightOp>() && IsFloatingPoint(x.type()) && x.type() != DType::kFloat64) {
    const std::optional<std::string> bytes = Read(x);
    if (!bytes.has_value()) return std::nullopt;
    double number = 0;
    ConvertFloats(x.type(), bytes->data(), DType::kFloat64, &number, 1);
    return number;
  }
  if (x.type() != DType::kFloat32) {
    const std::optional<Dims> integers = Integers(x);
    const std::optional<int64_t> integer =
        integers.has_value() ? integers->front().constant() : std::nullopt;
    return integer.has_value() ? std::optional(static_cast<double>(*integer)) : std::nullopt;
  }
  const auto* map = x.node().As<MapSpec>();
  if (map == nullptr || map->steps.size() != 1) return std::nullopt;
  const MapStep& step = map->steps.front();
  std::optional<double> number;
  if (step.op == MapOp::kConstant) number = step.real;
  if (step.op == MapOp::kCast) number = Number(x.input(0));
  return number.has_value() ? std::optional<double>(static_cast<float>(*number)) : std::nullopt;
}

bool Evaluator::IsAllZeros(Value x) {
  constexpr int64_t kWidestRow = 1 << 16;
  while (x.node().IsView() || IsCast(x)) x = x.input(0);
  if (!x.node().Is<WeightOp>()) return Number(x) == 0;
  const std::optional<std::string> bytes =
      ProvablyAtMost(x.element_count(), kWidestRow) ? Read(x) : std::nullopt;
  return bytes.has_value() && bytes->find_first_not_of('\0') == std::string::npos;
}

// A range is lowered to `positions * step + start`.
std::optional<Dim> Evaluator::StepOfRange(Value x) {
  const auto is_step = [](Value y, MapOp op) {
    const auto* map = y.node().As<MapSpec>();
    return map != nullptr && map->steps.size() == 1 && map->steps[0].op == op && y.rank() == 1 &&
           (y.type() == DType::kInt64 || y.type() == DType::kInt32);
  };
  const auto without_casts = [&](Value y) {
    while (is_step(y, MapOp::kCast)) y = y.input(0);
    return y;
  };
  const auto filler = [&](Value y) -> std::optional<Dim> {
    while (y.node().IsView()) y = y.input(0);
    const std::optional<Dims> integers = y.element_count() == 1 ? Integers(y) : std::nullopt;
    return integers.has_value() ? std::optional(integers->front()) : std::nullopt;
  };
  const Value sum = without_casts(x);
  if (!is_step(sum, MapOp::kAdd) || !is_step(sum.input(0), MapOp::kMul)) return std::nullopt;
  const Value product = sum.input(0);
  if (!is_step(without_casts(product.input(0)), MapOp::kPosition) || filler(sum.input(1)) != 0)
    return std::nullopt;
  return filler(product.input(1));
}

std::optional<std::string> Evaluator::Read(Value weight) {
  absl::StatusOr<std::string> bytes = read_weight_(weight.node().As<WeightOp>()->name);
  weight.builder().Fail(bytes.status());
  return bytes.ok() ? std::optional(*std::move(bytes)) : std::nullopt;
}

}  // namespace larder::graph
