// The symbolic execution of single operators in a loop's body: each function derives the fact for
// an operator's result from the facts for its inputs.

#include <algorithm>
#include <array>
#include <string_view>

#include "base/status.h"
#include "flow/graph/import/bags/bag_body.h"
#include "flow/graph/import/call.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph::bag {
namespace {

// The operators that may be applied to a Formula. Their rules put no requirement on the value of a
// one-element tensor.
constexpr auto kFormulaOperators = std::to_array<std::string_view>(
    {"Add", "And", "Cast", "CastLike", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
     "Not", "Or", "Reshape", "Squeeze", "Sub", "Unsqueeze"});

template <typename T>
const T* At(const Facts& facts, size_t index) {
  return index < facts.size() ? std::get_if<T>(&facts[index]) : nullptr;
}

bool Holds(const Facts& facts, size_t index, KeptPositions positions) {
  const auto* kept = At<KeptPositions>(facts, index);
  return kept != nullptr && *kept == positions;
}

// For reading a node's attributes and its constant inputs.
RuleCall CallOf(Scope& scope, const OnnxNode& node, const Facts& inputs) {
  Bindings bindings(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* tensor = At<Value>(inputs, i)) bindings[i] = *tensor;
  }
  return {scope, node, std::move(bindings)};
}

// Whether `tail` is the vector `whole` without its first element.
bool IsTailOf(Value tail, Value whole) {
  const auto* tail_sizes = tail.node().As<SizesOp>();
  const auto* whole_sizes = whole.node().As<SizesOp>();
  if (tail_sizes != nullptr && whole_sizes != nullptr && !whole_sizes->values.empty()) {
    return tail_sizes->values == Dims(whole_sizes->values.begin() + 1, whole_sizes->values.end());
  }
  const auto* slice = tail.node().As<SliceOp>();
  if (slice == nullptr || tail.input(0) != whole) return false;
  const Dim& length = whole.shape()[0];
  const Dim& start = slice->starts[0];
  return slice->steps[0] == 1 && start == Min(1, length) && tail.shape()[0] == length - start;
}

Fact Append(const Facts& inputs) {
  if (At<EarlierRows>(inputs, 0) == nullptr || inputs.size() != 2) return {};
  if (const auto* pooled = At<Pooled>(inputs, 1)) return Appended{*pooled};
  if (const auto* constant = At<Value>(inputs, 1)) return Appended{*constant};
  return {};
}

}  // namespace

absl::StatusOr<Fact> Body::Derive(const OnnxNode& node, const Facts& inputs) {
  const std::string& op = node.op;
  if (op == "Identity") return inputs[0];
  if (op == "Gather") return Gather(node, inputs);
  if (op == "Slice") return Slice(inputs);
  if (op == "ReduceSum") return Pool(node, inputs, Pooling::kSum);
  if (op == "ReduceMean") return Pool(node, inputs, Pooling::kMean);
  if (op == "ReduceMax") return Pool(node, inputs, Pooling::kMax);
  if (op == "Div") return Divide(inputs);
  if (op == "SequenceInsert") return Append(inputs);
  if (op == "Size" && Holds(inputs, 0, KeptPositions::kAll)) return Formula{iteration_.kept};
  if (op == "Concat" && inputs.size() == 2 && Holds(inputs, 0, KeptPositions::kBeforeCursor) &&
      cursor_.has_value() && NumberOf(inputs[1]) == cursor_->position) {
    return KeptPositions::kThroughCursor;
  }
  if (op == "Equal" && inputs.size() == 2) {
    if (At<IdAtCursor>(inputs, 0) != nullptr) return CompareId(inputs[0], inputs[1]);
    if (At<IdAtCursor>(inputs, 1) != nullptr) return CompareId(inputs[1], inputs[0]);
  }
  if (At<Segment>(inputs, 0) != nullptr) return Lift(node, inputs);
  return Compute(node, inputs);
}

// Evaluates an operator on Formulas, by means of the operator's ordinary import rule.
absl::StatusOr<Fact> Body::Compute(const OnnxNode& node, Facts inputs) {
  if (std::ranges::count(kFormulaOperators, node.op) == 0) return Fact();
  const auto* first = At<Formula>(inputs, 0);
  if (first != nullptr && node.op == "Cast" &&
      CallOf(scope_, node, inputs).Int("to", 0) == static_cast<int>(DType::kFloat32)) {
    return Formula{first->value, DType::kFloat32, first->rank};
  }
  const bool reshapes = node.op == "Reshape" || node.op == "Squeeze" || node.op == "Unsqueeze";
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* formula = At<Formula>(inputs, i); formula != nullptr && (i == 0 || !reshapes)) {
      inputs[i] =
          Cast(Sizes(scope_.builder(), {formula->value}, Dims(formula->rank, 1)), formula->type);
    }
    if (At<Value>(inputs, i) == nullptr) return Fact();
  }
  LARDER_ASSIGN_OR_RETURN(const Facts outputs, Lower(node, inputs));
  const auto* result = At<Value>(outputs, 0);
  const std::optional<Dim> number = result == nullptr ? std::nullopt : NumberOf(*result);
  return number.has_value() ? Formula{*number, result->type(), result->rank()} : Fact();
}

// An operator that treats every position of a segment alike is applied once to the whole tensor,
// outside the loop. The result is a segment of the new tensor.
absl::StatusOr<Fact> Body::Lift(const OnnxNode& node, Facts inputs) {
  const Segment segment = *At<Segment>(inputs, 0);
  const Value data = segment.data;
  inputs[0] = data;
  if (node.op == "Unsqueeze") {
    const absl::StatusOr<std::vector<int>> axes =
        CallOf(scope_, node, inputs).Axes(1, data.rank() + 1);
    if (!axes.ok() || *axes != std::vector{data.rank()}) return Fact();
  } else if (node.op == "Mul") {
    const auto* other = At<Segment>(inputs, 1);
    if (other == nullptr || other->kept_only != segment.kept_only ||
        other->data.rank() != data.rank()) {
      return Fact();
    }
    scope_.builder().RequireEqual(data.shape()[0], other->data.shape()[0],
                                  "there must be one weight for each id");
    inputs[1] = other->data;
  } else if (node.op != "Cast") {
    return Fact();
  }
  LARDER_ASSIGN_OR_RETURN(const Facts outputs, Lower(node, inputs));
  const auto* lifted = At<Value>(outputs, 0);
  return lifted == nullptr ? Fact() : Segment{*lifted, segment.kept_only};
}

absl::StatusOr<Fact> Body::Gather(const OnnxNode& node, const Facts& inputs) {
  const auto* data = At<Value>(inputs, 0);
  if (data == nullptr || CallOf(scope_, node, inputs).Axis(data->rank(), 0).value_or(-1) != 0) {
    return Fact();
  }
  if (Holds(inputs, 1, KeptPositions::kAll)) return Segment{*data, /*kept_only=*/true};
  if (const auto* ids = At<Segment>(inputs, 1)) {
    LARDER_ASSIGN_OR_RETURN(const Facts outputs, Lower(node, {*data, ids->data}));
    const auto* rows = At<Value>(outputs, 0);
    return rows == nullptr ? Fact() : Segment{*rows, ids->kept_only};
  }
  const auto* index = At<Formula>(inputs, 1);
  if (index == nullptr) return Fact();
  if (cursor_.has_value() && index->value == cursor_->position && data->rank() == 1) {
    return IdAtCursor{*data};
  }
  return ReadBound(*data, index->value, index->rank);
}

Fact Body::Slice(const Facts& inputs) {
  const auto* data = At<Value>(inputs, 0);
  const auto is_absent_or = [&](size_t index, int64_t number) {
    return index >= inputs.size() || At<std::monostate>(inputs, index) != nullptr ||
           NumberOf(inputs[index]) == number;
  };
  if (data == nullptr || data->rank() == 0 || inputs.size() < 3 || !is_absent_or(3, 0) ||
      !is_absent_or(4, 1)) {
    return {};
  }
  const std::optional<Dim> start = NumberOf(inputs[1]);
  const std::optional<Dim> end = NumberOf(inputs[2]);
  if (start == iteration_.start && end == iteration_.end()) return Segment{*data};
  return start.has_value() && end == *start + 1 ? ReadBound(*data, *start, 1) : Fact();
}

Fact Body::ReadBound(Value vector, const Dim& position, int rank) {
  std::optional<int64_t> step = (position - iteration_.bag).constant();
  if (vector.rank() != 1 || (step != 0 && step != 1) ||
      (vector.type() != DType::kInt64 && vector.type() != DType::kInt32)) {
    return {};
  }
  if (finding_bounds_ && (!bounds_.has_value() || IsTailOf(*bounds_, vector))) bounds_ = vector;
  if (!bounds_.has_value()) return {};
  if (vector != *bounds_) {
    if (step != 0 || !IsTailOf(vector, *bounds_)) return {};
    step = 1;
  }
  return Formula{step == 0 ? iteration_.start : iteration_.end(), vector.type(), rank};
}

Fact Body::Pool(const OnnxNode& node, const Facts& inputs, Pooling pooling) {
  const auto* rows = At<Segment>(inputs, 0);
  if (rows == nullptr || rows->data.rank() != 2) return {};
  RuleCall call = CallOf(scope_, node, inputs);
  if (call.Axes(1, 2).value_or(std::vector<int>()) != std::vector{0}) return {};
  return Pooled{*rows, pooling, call.Flag("keepdims", true)};
}

Fact Body::Divide(const Facts& inputs) const {
  const auto* sum = At<Pooled>(inputs, 0);
  const auto* divisor = At<Formula>(inputs, 1);
  if (sum == nullptr || divisor == nullptr || sum->pooling != Pooling::kSum || divisor->rank > 1 ||
      divisor->value != sum->rows.length(iteration_) || !ProvablyAtMost(1, divisor->value)) {
    return {};
  }
  return Pooled{sum->rows, Pooling::kMean, sum->keeps_axis};
}

Fact Body::CompareId(const Fact& id, const Fact& other) {
  const Value ids = WithoutReshape(std::get<IdAtCursor>(id).ids);
  const std::optional<Dim> number =
      std::holds_alternative<Value>(other) ? NumberOf(other) : std::nullopt;
  const std::optional<int64_t> padding_id = number.has_value() ? number->constant() : std::nullopt;
  if (!padding_id.has_value() || !cursor_.has_value()) return {};
  if (!padding_.has_value()) padding_ = {ids, *padding_id};
  if (padding_->ids != ids || padding_->id != *padding_id) return {};
  return Formula{cursor_->at_padding ? 1 : 0, DType::kBool};
}

}  // namespace larder::graph::bag
