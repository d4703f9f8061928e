// Operators that read or replace elements at positions which a tensor gives.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// The position along `axis`, if `indices` is one number that is known at compile time.
std::optional<Dim> KnownPosition(RuleCall& call, Value data, Value indices, int axis) {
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

// Lowers a Gather of fixed columns from a floating-point input to slices, so that FindFloatIds can
// tell which columns hold ids.
std::optional<Value> SliceColumns(RuleCall& call, Value data, Value indices, int axis) {
  if (!data.node().Is<InputOp>() || !IsFloatingPoint(data.type()) || axis != data.rank() - 1 ||
      axis == 0 || indices.rank() != 1) {
    return std::nullopt;
  }
  const int64_t width = data.shape()[axis].constant().value_or(0);
  const std::vector<int64_t> columns =
      ConstantsOf(call.evaluator().Integers(indices).value_or(Dims()))
          .value_or(std::vector<int64_t>());
  const auto exists = [&](int64_t column) { return column >= 0 && column < width; };
  if (columns.empty() || !std::ranges::all_of(columns, exists)) return std::nullopt;
  std::vector<Value> runs;
  for (size_t begin = 0, end = 1; begin < columns.size(); begin = end++) {
    while (end < columns.size() && columns[end] == columns[end - 1] + 1) ++end;
    runs.push_back(Slice(data, axis, columns[begin], static_cast<int64_t>(end - begin)));
  }
  return Concat(runs, axis);
}

Lowered LowerGather(RuleCall& call) {
  const Value data = call.input(0);
  const Value indices = call.input(1);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(data.rank(), 0));
  if (const std::optional<Value> columns = SliceColumns(call, data, indices, axis)) return *columns;
  // A view of a weight would make a table count as read whole.
  const std::optional<Dim> position =
      data.node().Is<WeightOp>() ? std::nullopt : KnownPosition(call, data, indices, axis);
  if (!position.has_value()) return Take(data, indices, axis);
  Dims shape = data.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.rank(), 1);
  return Reshape(Slice(data, axis, *position, 1), std::move(shape));
}

Lowered LowerGatherElements(RuleCall& call) {
  LARDER_RETURN_IF_ERROR(CheckEqualRanks(call.tensors()));
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(call.input(0).rank(), 0));
  return TakeAlongAxis(call.input(0), call.input(1), axis);
}

// How many coordinates each index of GatherND or ScatterND has.
absl::StatusOr<int> DepthOf(Value indices, Value data, int batch_axes) {
  const std::optional<int64_t> depth = indices.rank() == 0 ? -1 : indices.shape().back().constant();
  if (!depth.has_value()) return absl::UnimplementedError("indices need a fixed length");
  // This is not Unimplemented, which would invoke the fallback, because ONNX Runtime ends the
  // process on such indices.
  if (*depth == 0)
    return absl::InvalidArgumentError("indices without coordinates are not supported");
  if (*depth < 0 || *depth > data.rank() - batch_axes) {
    return absl::InvalidArgumentError(absl::StrCat("indices ", ToString(indices.shape()),
                                                   " do not fit ", ToString(data.shape())));
  }
  return static_cast<int>(*depth);
}

// Turns the coordinates along the last axis into positions within `lengths`.
Value PositionsFrom(Value indices, absl::Span<const Dim> lengths) {
  const int last = indices.rank() - 1;
  std::vector<Value> coordinates;
  for (int i = 0; i < std::ssize(lengths); ++i) {
    coordinates.push_back(Squeeze(Slice(indices, last, i, 1), last));
  }
  return lengths.size() == 1 ? coordinates[0] : LinearPositions(coordinates, lengths);
}

// If the first coordinate of each index is the index's own row number, as in
// `x[arange(len(x)), at]`, returns the other coordinates. The rows can then be treated as a batch
// axis, and proved independent.
std::optional<Value> WithoutOwnRow(RuleCall& call, Value data, Value indices) {
  const auto* concat = indices.node().As<ConcatOp>();
  if (concat == nullptr || indices.rank() < 2 || concat->axis != indices.rank() - 1 ||
      data.rank() == 0 || indices.input(0).shape().back() != 1) {
    return std::nullopt;
  }
  const auto has_rows = [&](Value x) { return x.rank() > 0 && x.shape()[0] == data.shape()[0]; };
  Value rows = indices.input(0);
  while (has_rows(rows) && rows.node().Is<ReshapeOp, BroadcastOp>()) rows = rows.input(0);
  if (!has_rows(rows) || call.evaluator().StepOfRange(rows) != 1) return std::nullopt;
  std::vector<Value> others;
  for (int i = 1; i < std::ssize(indices.node().inputs); ++i) others.push_back(indices.input(i));
  return Concat(others, concat->axis);
}

Lowered LowerGatherND(RuleCall& call) {
  const Value data = call.input(0);
  Value indices = call.input(1);
  int64_t batch_dims = call.Int("batch_dims", 0);
  if (batch_dims < 0 || batch_dims >= indices.rank()) {
    return absl::InvalidArgumentError("'batch_dims' is out of range");
  }
  if (const auto others = batch_dims == 0 ? WithoutOwnRow(call, data, indices) : std::nullopt) {
    indices = *others;
    batch_dims = 1;
  }
  const auto batch = static_cast<int>(batch_dims);
  LARDER_ASSIGN_OR_RETURN(const int depth, DepthOf(indices, data, batch));
  const absl::Span<const Dim> from = data.shape();
  for (int axis = 0; axis < batch; ++axis) {
    call.builder().RequireEqual(from[axis], indices.shape()[axis], "the batch axes differ");
  }
  const Value positions = PositionsFrom(indices, from.subspan(batch, depth));
  Dims shape = positions.shape();
  shape.insert(shape.end(), from.begin() + batch + depth, from.end());

  const Value items = GroupAxes(data, batch, batch + depth);
  if (batch == 0) return Reshape(Take(Squeeze(items, 0), positions, 0), std::move(shape));
  const Value grouped = GroupAxes(positions, batch, positions.rank());
  const Value stretched =
      BroadcastTo(grouped, {items.shape()[0], grouped.shape()[1], items.shape()[2]});
  return Reshape(TakeAlongAxis(items, stretched, 1), std::move(shape));
}

absl::StatusOr<ScatterOp> ScatterOpOf(RuleCall& call) {
  const std::string name = call.Text("reduction", "none");
  if (name == "none") return ScatterOp::kReplace;
  if (name == "add") return ScatterOp::kAdd;
  if (name == "mul") return ScatterOp::kMultiply;
  if (name == "min") return ScatterOp::kMin;
  if (name == "max") return ScatterOp::kMax;
  if (name == "mean") return absl::UnimplementedError("the reduction 'mean' is not supported");
  return absl::InvalidArgumentError(absl::StrCat("there is no reduction '", name, "'"));
}

// Scatters by linear positions, for indices that may cover only part of the other axes.
Value ScatterAnywhere(ScatterOp op, Value data, Value indices, Value updates, int axis) {
  std::vector<Value> coordinates;
  for (int other = 0; other < data.rank(); ++other) {
    coordinates.push_back(other == axis ? indices
                                        : Positions(data.builder(), indices.shape(), other));
  }
  const auto as_line = [](Value x) { return GroupAxes(x, 0, x.rank()); };
  return Scatter(op, as_line(data), as_line(LinearPositions(coordinates, data.shape())),
                 as_line(updates));
}

Lowered LowerScatterElements(RuleCall& call) {
  LARDER_RETURN_IF_ERROR(CheckEqualRanks(call.tensors()));
  const Value data = call.input(0);
  const Value indices = call.input(1);
  const Value updates = RequireShape(call.input(2), indices.shape(), "the updates");
  LARDER_ASSIGN_OR_RETURN(const ScatterOp op, ScatterOpOf(call));
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(data.rank(), 0));
  // Exporters use such a scatter to set the end of the last bag. It is lowered to a concatenation,
  // which is the form that the import of bag loops recognises.
  if (data.rank() == 1 && op == ScatterOp::kReplace) {
    if (const std::optional<Dim> position = KnownPosition(call, data, indices, 0)) {
      return Concat({Slice(data, 0, 0, *position), updates,
                     Slice(data, 0, *position + 1, data.shape()[0] - *position - 1)},
                    0);
    }
  }
  Dims covered = indices.shape();
  covered[axis] = data.shape()[axis];
  const auto lines = [&](Value x) { return GroupAxes(x, axis, axis + 1); };
  return Reshape(covered == data.shape() ? Scatter(op, lines(data), lines(indices), lines(updates))
                                         : ScatterAnywhere(op, data, indices, updates, axis),
                 data.shape());
}

Lowered LowerScatterND(RuleCall& call) {
  const Value data = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const ScatterOp op, ScatterOpOf(call));
  LARDER_ASSIGN_OR_RETURN(const int depth, DepthOf(call.input(1), data, 0));
  const absl::Span<const Dim> into = data.shape();
  const std::optional<Value> within_rows = WithoutOwnRow(call, data, call.input(1));
  const int batch = within_rows.has_value() ? 1 : 0;
  const Value positions =
      PositionsFrom(within_rows.value_or(call.input(1)), into.subspan(batch, depth - batch));
  Dims shape = positions.shape();
  shape.insert(shape.end(), into.begin() + depth, into.end());
  const Value updates =
      GroupAxes(RequireShape(call.input(2), shape, "the updates"), batch, positions.rank());
  return Reshape(Scatter(op, GroupAxes(data, batch, depth),
                         GroupAxes(positions, batch, positions.rank()), updates),
                 data.shape());
}

}  // namespace

Rules IndexRules() {
  return {
      {"Gather", LowerGather, 2},
      {"GatherElements", LowerGatherElements, 2},
      {"GatherND", LowerGatherND, 2},
      {"Scatter", LowerScatterElements, 3},
      {"ScatterElements", LowerScatterElements, 3},
      {"ScatterND", LowerScatterND, 3},
  };
}

}  // namespace larder::graph
