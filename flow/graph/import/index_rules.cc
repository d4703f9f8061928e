// Operators that read or replace elements at positions which a tensor gives.

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// The position along `axis`, if `indices` is one number that is known now.
std::optional<Dim> KnownPosition(Call& call, Value data, Value indices, int axis) {
  if (indices.element_count() != 1) return std::nullopt;
  const std::optional<Dims> index = call.evaluator().Integers(indices);
  if (!index.has_value()) return std::nullopt;
  const Dim& length = data.shape()[axis];
  const Dim position = index->front() + IsLess(index->front(), 0) * length;
  const std::string complaint =
      absl::StrCat("index ", index->front().ToString(), " is outside axis ", axis, " of ",
                   ToString(data.shape()));
  call.builder().RequireAtMost(0, position, complaint);
  call.builder().RequireAtMost(position + 1, length, complaint);
  return position;
}

Lowered LowerGather(Call& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(data.rank(), 0));
  // A view of a weight would make a table count as read whole.
  const std::optional<Dim> position =
      data.node().Is<WeightOp>() ? std::nullopt : KnownPosition(call, data, indices, axis);
  if (!position.has_value()) return Take(data, indices, axis);
  Dims shape = data.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.rank(), 1);
  return Reshape(Slice(data, axis, *position, 1), std::move(shape));
}

Lowered LowerGatherElements(Call& call) {
  LARDER_RETURN_IF_ERROR(CheckEqualRanks(call.tensors()));
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(call.input(0).rank(), 0));
  return TakeAlongAxis(call.input(0), call.input(1), axis);
}

// Turns the coordinates along the last axis into row-major positions within `lengths`.
Value LinearPositions(Value coordinates, absl::Span<const Dim> lengths) {
  const int last = coordinates.rank() - 1;
  if (lengths.size() == 1) return Squeeze(coordinates, last);
  std::optional<Value> positions;
  for (int i = 0; i < std::ssize(lengths); ++i) {
    const Value length = Sizes(coordinates.builder(), {lengths[i]}, {});
    const Value position =
        Map(MapOp::kWrapIndex, {Squeeze(Slice(coordinates, last, i, 1), last), length});
    positions = positions.has_value() ? *positions * length + position : position;
  }
  return *positions;
}

Lowered LowerGatherND(Call& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  const int64_t batch = call.Int("batch_dims", 0);
  if (batch < 0 || batch >= indices.rank()) {
    return absl::InvalidArgumentError("'batch_dims' is out of range");
  }
  const std::optional<int64_t> depth = indices.shape().back().constant();
  if (!depth.has_value()) return absl::UnimplementedError("the indices vary in length");
  if (*depth < 1 || *depth > data.rank() - batch) {
    return absl::InvalidArgumentError(absl::StrCat("indices ", ToString(indices.shape()),
                                                   " do not fit ", ToString(data.shape())));
  }
  const absl::Span<const Dim> from = data.shape();
  const Value positions = LinearPositions(indices, from.subspan(batch, *depth));
  Dims shape = positions.shape();
  shape.insert(shape.end(), from.begin() + batch + *depth, from.end());

  const Value items = GroupAxes(data, static_cast<int>(batch), static_cast<int>(batch + *depth));
  if (batch == 0) return Reshape(Take(Squeeze(items, 0), positions, 0), std::move(shape));
  const Value grouped = GroupAxes(positions, static_cast<int>(batch), positions.rank());
  const Value stretched =
      BroadcastTo(grouped, {items.shape()[0], grouped.shape()[1], items.shape()[2]});
  return Reshape(TakeAlongAxis(items, stretched, 1), std::move(shape));
}

Lowered LowerScatterElements(Call& call) {
  const Value data = call.input(0);
  const bool replaces = call.Text("reduction", "none") == "none";
  LARDER_RETURN_IF_ERROR(call.Axis(data.rank(), 0).status());
  const std::optional<Dim> position =
      data.rank() == 1 && replaces ? KnownPosition(call, data, call.input(1), 0) : std::nullopt;
  if (!position.has_value()) {
    return absl::UnimplementedError("only one known element of a vector can be replaced");
  }
  return Concat({Slice(data, 0, 0, *position), Reshape(call.input(2), {1}),
                 Slice(data, 0, *position + 1, data.shape()[0] - *position - 1)},
                0);
}

}  // namespace

Rules IndexRules() {
  return {
      {"Gather", LowerGather, 2},
      {"GatherElements", LowerGatherElements, 2},
      {"GatherND", LowerGatherND, 2},
      {"ScatterElements", LowerScatterElements, 3},
  };
}

}  // namespace larder::graph
