// Sequences of tensors, which exist only while the model is compiled.

#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"

namespace larder::graph {
namespace {

constexpr int64_t kMaxItems = 4096;

absl::StatusOr<TensorList> ListOf(RuleCall& call) {
  if (const auto* list = std::get_if<TensorList>(&*call.inputs()[0])) return *list;
  return absl::UnimplementedError("the sequence's length is not known until run time");
}

// Reads a position from the input `index`. It must be below `count`, and a negative position counts
// back from `size`.
absl::StatusOr<int64_t> PositionOf(RuleCall& call, int index, int64_t size, int64_t count) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> given, call.Constants(index, "position"));
  if (given.size() != 1 || given[0] < -size || given[0] >= count) {
    return absl::InvalidArgumentError("'position' is outside the sequence");
  }
  return given[0] < 0 ? given[0] + size : given[0];
}

Lowered LowerSequenceEmpty(RuleCall& call) {
  call.Ignore("dtype");
  return TensorList();
}

Lowered LowerSequenceConstruct(RuleCall& call) { return call.tensors(); }

Lowered LowerSequenceInsert(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(TensorList list, ListOf(call));
  int64_t position = std::ssize(list);
  if (position >= kMaxItems) return absl::UnimplementedError("the sequence is too long");
  if (call.optional_input(2).has_value()) {
    LARDER_ASSIGN_OR_RETURN(position, PositionOf(call, 2, position, position + 1));
  }
  list.insert(list.begin() + position, call.input(1));
  return list;
}

Lowered LowerSequenceAt(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const TensorList list, ListOf(call));
  LARDER_ASSIGN_OR_RETURN(const int64_t position,
                          PositionOf(call, 1, std::ssize(list), std::ssize(list)));
  return list[position];
}

Lowered LowerSplitToSequence(RuleCall& call) {
  const Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  const bool keeps_axis = call.Flag("keepdims", true);
  const std::optional<Value> split = call.optional_input(1);
  Dims lengths = {1};
  if (split.has_value()) {
    LARDER_ASSIGN_OR_RETURN(lengths, call.Sizes(1, "split"));
    if (split->rank() > 0) return Split(x, axis, lengths);
  }
  const int64_t step = lengths.front().constant().value_or(0);
  const std::optional<int64_t> total = x.shape()[axis].constant();
  if (step < 1 || !total.has_value() || *total / step > kMaxItems) {
    return absl::UnimplementedError("the sequence's length is too large or not known");
  }
  lengths.assign(*total / step, step);
  if (*total % step != 0) lengths.emplace_back(*total % step);
  TensorList parts = Split(x, axis, lengths);
  if (!split.has_value() && !keeps_axis) {
    for (Value& part : parts) part = Squeeze(part, axis);
  }
  return parts;
}

Lowered LowerConcatFromSequence(RuleCall& call) {
  const bool new_axis = call.Flag("new_axis");
  if (const auto* stack = std::get_if<TensorStack>(&*call.inputs()[0])) {
    const Value items = stack->items;
    LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(items.rank() - (new_axis ? 0 : 1), 0));
    if (axis != 0) return absl::UnimplementedError("a loop's results can be joined only on axis 0");
    if (new_axis) return items;
    Dims shape(items.shape().begin() + 1, items.shape().end());
    shape[0] = shape[0] * items.shape()[0];
    return Reshape(items, std::move(shape));
  }
  LARDER_ASSIGN_OR_RETURN(TensorList parts, ListOf(call));
  if (parts.empty()) return absl::InvalidArgumentError("the sequence is empty");
  LARDER_RETURN_IF_ERROR(CheckEqualRanks(parts));
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(parts[0].rank() + (new_axis ? 1 : 0), 0));
  if (new_axis) {
    for (Value& part : parts) part = Unsqueeze(part, axis);
  }
  return Concat(parts, axis);
}

}  // namespace

Rules SequenceRules() {
  return {
      {.op = "ConcatFromSequence", .lower = LowerConcatFromSequence, .takes_sequence = true},
      {.op = "SequenceAt", .lower = LowerSequenceAt, .required = 2, .takes_sequence = true},
      {"SequenceConstruct", LowerSequenceConstruct, 1, kAnyNumber},
      {"SequenceEmpty", LowerSequenceEmpty, 0},
      {"SequenceInsert", LowerSequenceInsert, 2, 1, /*takes_sequence=*/true},
      {"SplitToSequence", LowerSplitToSequence, 1, 1},
  };
}

}  // namespace larder::graph
