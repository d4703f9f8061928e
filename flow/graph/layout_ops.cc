#include "flow/graph/layout_ops.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace larder::graph {

Value Sizes(Builder& builder, Dims values, Dims shape) {
  return builder.Add(SizesOp{std::move(values)}, {}, DType::kInt64, std::move(shape));
}

Value Reshape(Value x, Dims shape) {
  const Dim before = x.element_count();
  if (const Dim after = Product(shape); before != after) {
    x.builder().RequireEqual(
        before, after,
        absl::StrCat("cannot reshape ", ToString(x.shape()), " to ", ToString(shape)));
  }
  x = WithoutReshape(x);
  return x.shape() == shape ? x : x.builder().Add(ReshapeOp{}, {x}, x.type(), std::move(shape));
}

Value Flatten(Value x) { return Reshape(x, {x.element_count()}); }

Value WithoutReshape(Value x) { return x.node().Is<ReshapeOp>() ? x.input(0) : x; }

Value Unsqueeze(Value x, int axis) {
  Dims shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, std::move(shape));
}

Value Squeeze(Value x, int axis) {
  Dims shape = x.shape();
  x.builder().RequireEqual(
      shape[axis], 1, absl::StrCat("axis ", axis, " of ", ToString(shape), " is not of length 1"));
  shape.erase(shape.begin() + axis);
  return Reshape(x, std::move(shape));
}

Value GroupAxes(Value x, int begin, int end) {
  const absl::Span<const Dim> shape = x.shape();
  return Reshape(x, {Product(shape.first(begin)), Product(shape.subspan(begin, end - begin)),
                     Product(shape.subspan(end))});
}

Value Transpose(Value x, std::vector<int> order) {
  if (const auto* earlier = x.node().As<TransposeOp>()) {
    for (int& axis : order) axis = earlier->order[axis];
    x = x.input(0);
  }
  if (std::ranges::is_sorted(order)) return x;
  Dims shape;
  for (const int axis : order) shape.push_back(x.shape()[axis]);
  return x.builder().Add(TransposeOp{std::move(order)}, {x}, x.type(), std::move(shape));
}

Value SwapAxes(Value x, int a, int b) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[a], order[b]);
  return Transpose(x, std::move(order));
}

Value Slice(Value x, int axis, const Dim& start, const Dim& count, int64_t step) {
  if (start == 0 && step == 1 && count == x.shape()[axis]) return x;
  SliceOp slice{.starts = Dims(x.rank()), .steps = std::vector<int64_t>(x.rank(), 1)};
  slice.starts[axis] = start;
  slice.steps[axis] = step;
  Dims shape = x.shape();
  shape[axis] = count;
  return x.builder().Add(std::move(slice), {x}, x.type(), std::move(shape));
}

std::vector<Value> Split(Value x, int axis, absl::Span<const Dim> lengths) {
  const std::string complaint = absl::StrCat("cannot split axis ", axis, " of ",
                                             ToString(x.shape()), " into ", ToString(lengths));
  std::vector<Value> parts;
  Dim start;
  for (const Dim& length : lengths) {
    x.builder().RequireAtMost(0, length, complaint);
    parts.push_back(Slice(x, axis, start, length));
    start = start + length;
  }
  x.builder().RequireEqual(start, x.shape()[axis], complaint);
  return parts;
}

Dims BroadcastShape(absl::Span<const Dim> a, absl::Span<const Dim> b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims shape(a.begin(), a.end());
  std::transform(b.rbegin(), b.rend(), shape.rbegin(), shape.rbegin(),
                 [](const Dim& x, const Dim& y) { return BroadcastLength(x, y); });
  return shape;
}

void RequireStretchable(Builder& builder, const Dims& from, const Dims& to) {
  const auto complaint = [&] {
    return absl::StrCat("cannot broadcast ", ToString(from), " to ", ToString(to));
  };
  if (from.size() > to.size()) return builder.Fail(absl::InvalidArgumentError(complaint()));
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const Dim& length = to[to.size() - from.size() + axis];
    const Dim fits = Max(IsEqual(from[axis], length), IsEqual(from[axis], 1));
    if (fits != 1) builder.RequireEqual(fits, 1, complaint());
  }
}

Value BroadcastTo(Value x, const Dims& shape) {
  if (x.shape() == shape) return x;
  RequireStretchable(x.builder(), x.shape(), shape);
  if (x.shape().size() > shape.size()) return x.builder().Add(BroadcastOp{}, {x}, x.type(), shape);
  Dims padded(shape.size() - x.shape().size(), 1);
  padded.insert(padded.end(), x.shape().begin(), x.shape().end());
  x = Reshape(x, padded);
  if (padded == shape) return x;
  return x.builder().Add(BroadcastOp{}, {x.node().Is<BroadcastOp>() ? x.input(0) : x}, x.type(),
                         shape);
}

absl::Status CheckEqualRanks(absl::Span<const Value> values) {
  for (const Value& value : values) {
    if (value.rank() == values.front().rank()) continue;
    return absl::InvalidArgumentError(absl::StrCat(ToString(values.front().shape()), " and ",
                                                   ToString(value.shape()), " differ in rank"));
  }
  return absl::OkStatus();
}

Value Concat(absl::Span<const Value> parts, int axis) {
  const Value first = parts.front();
  Dims shape = first.shape();
  shape[axis] = 0;
  std::vector<Value> filled;
  for (const Value& part : parts) {
    if (part.type() != first.type()) {
      first.builder().Fail(absl::InvalidArgumentError(
          absl::StrCat("cannot join ", NameOf(first.type()), " and ", NameOf(part.type()))));
    }
    if (part.shape()[axis] == 0) continue;
    for (int other = 0; other < first.rank(); ++other) {
      if (other == axis || part.shape()[other] == shape[other]) continue;
      first.builder().RequireEqual(part.shape()[other], shape[other],
                                   absl::StrCat("cannot join ", ToString(first.shape()), " and ",
                                                ToString(part.shape()), " along axis ", axis));
    }
    shape[axis] = shape[axis] + part.shape()[axis];
    filled.push_back(part);
  }
  if (filled.size() <= 1) return filled.empty() ? first : filled.front();
  return first.builder().Add(ConcatOp{axis}, filled, first.type(), std::move(shape));
}

}  // namespace larder::graph
