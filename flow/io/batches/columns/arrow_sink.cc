#include "flow/io/batches/columns/arrow_sink.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <ranges>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/arrow/builders.h"
#include "flow/io/formats/arrow/types.h"
#include "flow/io/formats/text.h"
#include "flow/tensors.h"

namespace larder {
namespace {

bool HasOneValueInEachRow(const TensorSpec& spec) {
  return std::ranges::all_of(spec.axes | std::views::drop(1),
                             [](const AxisSpec& axis) { return axis.size == 1; });
}

// The shape that the signature gives to `rows` rows, with 1 for any other size that varies.
Shape DeclaredShape(const TensorSpec& spec, int64_t rows) {
  Shape shape = {rows};
  for (const AxisSpec& axis : spec.axes | std::views::drop(1))
    shape.push_back(axis.size.value_or(1));
  return shape;
}

// The schema is made from the signature before any batch has run, so the outputs must keep to it.
// A graph may still drop or add axes of size 1 for some inputs.
absl::StatusOr<Tensor> AsDeclared(const TensorSpec& spec, const Tensor& output, int64_t rows) {
  Shape declared = DeclaredShape(spec, rows);
  const Shape& shape = output.shape();
  for (size_t axis = 1; shape.size() == spec.axes.size() && axis < shape.size(); ++axis)
    declared[axis] = spec.axes[axis].size.value_or(shape[axis]);
  const auto without_ones = [](const Shape& sizes) {
    return sizes | std::views::filter([](int64_t size) { return size != 1; });
  };
  if (output.type() == spec.type && std::ranges::equal(without_ones(shape), without_ones(declared)))
    return Reshaped(output, declared);
  return absl::FailedPreconditionError(
      absl::StrCat("output ", Quoted(spec.name), " has shape ", ShapeToString(shape), " for ", rows,
                   " input rows, so it does not fit a column of ", spec.TypeString(),
                   "; use arrays or .npy files in place of tables"));
}

absl::StatusOr<TypedArray> ColumnOf(const TensorSpec& spec, const Tensor& rows) {
  LARDER_ASSIGN_OR_RETURN(TypedArray column, ArrayOfValues(rows));
  const Shape& shape = rows.shape();
  for (size_t axis = HasOneValueInEachRow(spec) ? 0 : shape.size() - 1; axis > 0; --axis) {
    const int64_t lists =
        std::accumulate(shape.begin(), shape.begin() + axis, int64_t{1}, std::multiplies());
    if (spec.axes[axis].size.has_value()) {
      column = ArrayOfFixedLists(std::move(column), lists, shape[axis]);
      continue;
    }
    std::vector<int64_t> offsets(lists + 1);
    for (int64_t list = 0; list <= lists; ++list) offsets[list] = list * shape[axis];
    column = ArrayOfLists(std::move(column), std::move(offsets));
  }
  return Named(spec.name, std::move(column));
}

}  // namespace

absl::StatusOr<ArrowSink> ArrowSink::Create(std::vector<TensorSpec> outputs,
                                            std::vector<ArrowField> kept) {
  ArrowField schema = {.format = std::string(kArrowStructFormat), .children = std::move(kept)};
  for (const TensorSpec& spec : outputs) {
    LARDER_ASSIGN_OR_RETURN(const Tensor none, Tensor::Allocate(spec.type, DeclaredShape(spec, 0)));
    LARDER_ASSIGN_OR_RETURN(TypedArray column, ColumnOf(spec, none));
    schema.children.push_back(std::move(column.field));
  }
  std::set<std::string> names;
  for (const ArrowField& column : schema.children) {
    if (!names.insert(column.name).second)
      return absl::InvalidArgumentError("two columns would be named " + Quoted(column.name));
  }
  return ArrowSink(std::move(outputs), std::move(schema));
}

absl::Status ArrowSink::Write(const Batch& batch, absl::Span<const Tensor> outputs) {
  // Arrays of unknown types cannot be joined, so the outputs are cut where the kept columns are.
  std::vector<ArrowData> parts = batch.kept;
  if (parts.empty()) parts.push_back({.length = batch.rows, .buffers = {nullptr}});
  for (size_t i = 0; i < outputs.size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(const Tensor rows, AsDeclared(specs_[i], outputs[i], batch.rows));
    int64_t begin = 0;
    for (ArrowData& part : parts) {
      LARDER_ASSIGN_OR_RETURN(TypedArray column,
                              ColumnOf(specs_[i], rows.Rows(begin, begin + part.length)));
      part.children.push_back(std::move(column.data));
      begin += part.length;
    }
  }
  std::ranges::move(parts, std::back_inserter(written_));
  return absl::OkStatus();
}

std::optional<ArrowData> ArrowSink::Take() {
  if (written_.empty()) return std::nullopt;
  ArrowData oldest = std::move(written_.front());
  written_.pop_front();
  return oldest;
}

}  // namespace larder
